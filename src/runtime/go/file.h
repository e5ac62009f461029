/* What polling needs from a Go program's file. Stripping leaves only the table of functions, so the runtime's variables
 * are found among the addresses that its functions refer to. */
#pragma once

#include "machine/references.h"
#include "object/object.h"

/* Methods whose receiver says whom a goroutine waits for. */
enum go_method {
	GO_SOCKET_READ,
	GO_SOCKET_READ_FROM,
	GO_SOCKET_WRITE,
	GO_SOCKET_ACCEPT,
	GO_HTTP_ROUND_TRIP,
	GO_METHOD_COUNT,
};

struct go_file {
	/* Among these are the list of all goroutines and the type of its items; and the table of reasons for waiting.
	 */
	struct references of_list;
	struct references of_reasons;
	/* Some address in its code. */
	uint64_t code;
	/* Zeroes for those that the program lacks. */
	struct object_symbol methods[GO_METHOD_COUNT];
};

/* -ENOENT if it is not Go's, and -ENOTSUP if its goroutines cannot be read. */
int go_file_read(struct object *object, struct problem *problem, struct go_file *ret);
