/* Strings, including those that come from a process or a user's file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the valid UTF-8 character at text, or 0 if there is none within size bytes. */
size_t text_decode_utf8(const char *text, size_t size, uint32_t *ret_code_point);

/* Writes up to four bytes, and returns their end. NUL and what is no character, such as a lone surrogate, become '?'.
 */
char *text_encode_utf8(char *out, uint32_t code_point);

/* Replaces control characters, line separators and bytes that are not UTF-8 with '?', in place. */
void text_make_printable(char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* As one word of a shell command, in quotes if it needs them. */
void text_write_quoted(const char *text, FILE *stream);

/* What follows the last '/'. */
const char *text_base_name(const char *path);
