/* Writing SVG and HTML in which names stay text. Errors stay in the stream until markup_finish(). */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* As the content of an element or a quoted attribute. What XML cannot hold becomes '?'. */
void markup_write_text(FILE *stream, const char *text);

/* As markup_write_text(), cut with an ellipsis to a number of monospaced columns. */
void markup_write_fitted(FILE *stream, const char *text, size_t columns);

/* Never too few: a character that may be wide counts as two. */
size_t markup_columns(const char *text);

/* JSON that is safe inside an element of either language, as it holds no '<', '>' or '&'. */
struct markup_json {
	FILE *stream;
	/* If set, this is written about every megabyte, between two characters. */
	const char *divider;
	size_t undivided_bytes;
};

/* JSON text that is known to hold no string. */
void markup_json_write_plain(struct markup_json *json, const char *text, size_t size);

/* Printable text inside a string, without the quotes. */
void markup_json_write_characters(struct markup_json *json, const char *text);

/* The members of an object, without its braces. */
int markup_json_write_members(struct markup_json *json, const json_t *object);

/* A page is these two with its JSON in between. */
void markup_begin_page(FILE *stream, const char *title);
void markup_end_page(FILE *stream, const unsigned char *script);

/* Flushes, and returns what went wrong with the stream. */
int markup_finish(FILE *stream);
