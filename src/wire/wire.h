/* The messages between the helper and its owner. Both are the same program, so structures cross as they are; but the
 * owner trusts no reply, as the helper may have been taken over by a file. */
#pragma once

#include <sys/types.h>

#include "base/reader.h"
#include "base/units.h"

#define WIRE_HELPER_FLAG "--object-helper"
#define WIRE_MAX_BYTES (64 * KIB)
#define WIRE_MAX_OFFSETS 1024
#define WIRE_BLOCK_BYTES 1024

/* The one request to the keeper: end the parser, and start another on the socket that comes with this. The reply is the
 * new one's pid_t, or a negative errno. */
struct wire_start {
	/* For all that the parser holds, on its heap and in pages of files; 0 for no limit. DWARF gets a part of it. */
	uint64_t max_bytes;
	uint64_t dwarf_bytes;
	bool lines;
	bool paced;
};

/* For WIRE_CANDIDATES and WIRE_ATTACH, beside enum names_role: the next .dwo or .dwp file that lookups have wanted. */
#define WIRE_ROLE_SPLIT NAMES_ROLE_COUNT

/* A parser closes files when its memory is short. A request about one of those has the status -EBADF. */
enum wire_type {         /* argument, bytes -> reply */
	WIRE_OPEN,       /* without_dwarf, a descriptor, an offset in an archive's member -> struct outline */
	WIRE_CLOSE,      /* */
	WIRE_CANDIDATES, /* role, path -> paths */
	WIRE_ATTACH,     /* role, a descriptor */
	WIRE_LOOKUP,     /* offsets -> notes, and as many places as fit */
	WIRE_SYMBOL,     /* name -> struct object_symbol */
	WIRE_VARIABLE,   /* address -> its start, its name */
	WIRE_READ,       /* address, size -> bytes */
	WIRE_BLOCK,      /* offset -> struct wire_row and a rule for each row that fits */
	WIRE_RULE,       /* offset, is_return -> rule */
	WIRE_IS_START,   /* offset -> the status 1 or 0 */
	WIRE_TRIM,       /* gives free memory back to the kernel */
	WIRE_DIGEST,     /* a slice of work at shrinking the DWARF of lasting files -> 1 while more is left */
	WIRE_FLOW,       /* addresses of functions -> struct flow_facts */
	WIRE_TYPE_COUNT,
};

struct wire_request {
	uint64_t type;
	uint64_t object;
	uint64_t argument;
};

/* Begins every reply. */
struct wire_reply {
	int64_t status;
};

/* Followed by its frames, each a struct wire_frame and the strings of its function and file. */
struct wire_place {
	uint64_t function_address;
	uint64_t frame_count;
};

struct wire_frame {
	uint32_t line;
	uint32_t inlined;
};

struct wire_row {
	uint16_t start;
	uint16_t end;
	uint32_t rule_bytes;
};

struct wire_buffer {
	size_t size;
	bool full; /* something did not fit, and was left out */
	_Alignas(uint64_t) uint8_t bytes[WIRE_MAX_BYTES];
};

/* Takes back all after the first size bytes. */
void wire_rewind(struct wire_buffer *buffer, size_t size);
void wire_put(struct wire_buffer *buffer, const void *bytes, size_t size);
void wire_put_string(struct wire_buffer *buffer, const char *text);

/* Copies a structure out. False if the message is too short. */
bool wire_take(struct reader *reader, void *ret, size_t size);

/* fd may be -1. */
int wire_send(int socket, const void *bytes, size_t size, int fd);

/* The size, -EPIPE once the other end is gone, or -EAGAIN on the socket's timeout. If ret_fd is NULL, a descriptor is
 * refused. */
ssize_t wire_receive(int socket, void *ret_bytes, size_t capacity, int *ret_fd);
