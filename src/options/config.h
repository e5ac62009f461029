/* `key = value` files as people save them: with a byte-order mark, any line ends, indents, quotes, comments and
 * sections. Not inih: that cuts a line at 200 bytes or at a ';' inside quotes, and joins an indented line to the last.
 */
#pragma once

#include "base/log.h"

#define CONFIG_MAX_BYTES (1 << 20)

/* The key is in lower case, with - for _ and spaces. The value is NULL for a key that stands alone. */
typedef int config_handler(void *context, const char *key, const char *value, struct problem *problem);

/* Stop at the first error, their own or the handler's. `problem` then starts with the name and the line. */
int config_read(const char *path, config_handler *handler, void *context, struct problem *problem);
int config_parse(const char *name, const void *bytes, size_t size, config_handler *handler, void *context,
		 struct problem *problem);
