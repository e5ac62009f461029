/* What the daemon tells BPF about a JVM, and what BPF notes about a stack in return.
 *
 * The daemon reads a JVM up to a second after the sample. By then compiled code may have been freed and classes
 * unloaded, and their memory given to others. So BPF notes the identity of all that the stack points to, and the daemon
 * names only what still has that identity, or was read while it had. */
#pragma once

#include <linux/types.h>

#define HOTSPOT_MAX_HEAPS 3
#define HOTSPOT_ARCHIVE_SHIFT 16

/* How to get from a reference to its object, and from there to the class. */
struct hotspot_objects {
	__u64 base;
	__u64 class_base;
	/* Under ZGC, the address of a mask: a reference with one of its bits may be to where the object was. Else 0. */
	__u64 stale_bits;
	__u8 shift;
	__u8 class_shift;
	__u8 reference_bytes;
	/* The class is in these bits of the word at class_offset. */
	__u8 class_offset;
	__u8 class_first_bit;
	__u8 class_bits;
	/* Whether threads and monitors point to their objects through handles. */
	__u8 has_handles;
	/* Generational ZGC keeps those bits below the address. */
	__u8 is_shifted;
};

/* Names that end in a field's name are offsets. */
struct hotspot_process {
	__u64 code_start;
	__u64 segment_maps[HOTSPOT_MAX_HEAPS];
	struct hotspot_objects objects;
	/* These are distances from code_start. The heaps are in order, and one that is absent starts at code_bytes. */
	__u32 code_bytes;
	__u32 heap_starts[HOTSPOT_MAX_HEAPS];
	__u32 interpreter_start;
	__u32 interpreter_bytes;
	__u32 call_stub_return;
	/* The archive of shared classes, in units of 1 << HOTSPOT_ARCHIVE_SHIFT. Both are 0 if there is none. */
	__u32 archive_start;
	__u32 archive_size;

	__u16 blob_compile_id;
	__u16 blob_frame_size;
	__u16 thread_stack_base;
	__u16 thread_monitor;
	__u16 thread_object;
	__u16 thread_os_thread;
	__u16 os_thread_id;
	__u16 object_park_blocker; /* 0 if unknown */
	__u8 segment_shift;
	__u8 block_bytes;
	__u8 method_body;
	__u8 body_bytes;
	__u8 body_pool;
	__u8 body_name_index;
	__u8 body_code_size;
	__u8 pool_bytes;
	__u8 pool_class;
	__u8 class_name;
	__u8 symbol_count_bit; /* where the reference count is in a symbol's first word */
	__u8 monitor_object;
};

/* About an address in the code cache, or about the Method of an interpreted frame. */
struct hotspot_note {
	__u64 address;
	/* Of the code blob, or of the bytecodes. */
	__u64 start;
	/* The compile ID, or a hash of the symbols that name the method. */
	__u32 stamp;
	/* Of the blob's frame, in words, or of the bytecodes, in bytes. */
	__u32 size;
};

/* What a thread is waiting for. */
struct hotspot_blocker {
	__u64 class_name; /* the Symbol; 0 if unknown */
	__u32 stamp;
	__u32 is_parked; /* rather than entering a monitor */
};

/* The notes follow. */
struct hotspot_record {
	__u64 thread;    /* the JavaThread; 0 if unknown */
	__u64 thread_id; /* as the JVM sees it, to tell this thread from a later one at that address */
	struct hotspot_blocker blocker;
};

/* Words from the frame pointer of an interpreted frame. They are the same on x86-64 and arm64. */
#define HOTSPOT_RETURN_SLOT 1
#define HOTSPOT_SENDER_SP_SLOT (-1)
#define HOTSPOT_METHOD_SLOT (-3)
/* From its return address down to its method. */
#define HOTSPOT_WORDS_BELOW (HOTSPOT_RETURN_SLOT - HOTSPOT_METHOD_SLOT)
