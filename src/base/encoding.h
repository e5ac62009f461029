/* Turns a text file's bytes into UTF-8. Only a byte-order mark tells the encoding; without one it is UTF-8 already. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ENCODING_UTF8_MARK "\xef\xbb\xbf"

/* Whether the bytes begin with the mark of UTF-16 or UTF-32. A reader that streams can take all others as they are. */
bool encoding_is_wide(const void *bytes, size_t size);

/* A copy without the mark and with a NUL after it, for the caller to free. UTF-8 is not validated.
 * -EILSEQ if the bytes are not in the encoding that their mark names. */
int encoding_to_utf8(const void *bytes, size_t size, char **ret_text, size_t *ret_length);
