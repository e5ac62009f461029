/* What the daemon tells the programs of --alloc about the functions that they are attached to. */
#pragma once

#include <linux/types.h>

#define MAX_PROBED_FILES 256
#define INNER_CALL_SEARCH_STEPS 10
#define INNER_CALL_SLOTS (1 << INNER_CALL_SEARCH_STEPS)

/* No larger request can be granted. */
#define MAX_ALLOCATION_BYTES (1ull << 47)

/* What a probed instruction is. A function's first one also says where the size that is asked for lies. */
enum allocator_site {
	SITE_MALLOC,
	SITE_CALLOC,
	SITE_REALLOC,
	SITE_MEMALIGN,
	SITE_POSIX_MEMALIGN,
	SITE_MMAP,
	SITE_FREE,
	SITE_RETURN,
	/* calloc may end by jumping to memset, which returns its first argument. */
	SITE_CALLOC_JUMP,
};

union allocator_cookie {
	__u64 word;
	struct {
		/* The low half of the instruction's address in its file. */
		__u32 address;
		/* An index into the map of inner calls. */
		__u16 file;
		__u8 site;
		__u8 may_tail_call;
	};
};

/* The low halves of the addresses, in one file, to which the allocator's own calls return. Sorted, and filled up with
 * the largest number. */
struct inner_calls {
	__u32 addresses[INNER_CALL_SLOTS];
};
