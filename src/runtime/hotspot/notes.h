/* Makes the notes of abi.h. BPF and the daemon both compile this, so that they cannot disagree about an identity.
 * Before including it, define HOTSPOT_MEMORY, a type, and HOTSPOT_READ(memory, to, size, address), true on success. */
#pragma once

#include "runtime/hotspot/abi.h"

#define HOTSPOT_INLINE static inline __attribute__((always_inline))

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MAX_SEGMENT_HOPS 48
#define HOTSPOT_SYMBOL_COUNT_MASK 0xffffULL
#define HOTSPOT_HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
#define HOTSPOT_WORD_BITS 64
/* A frame has at most 65,535 locals, and as many words of operands. */
#define HOTSPOT_MAX_FRAME_BYTES (1 << 20)
#define HOTSPOT_MAX_STACK_BYTES (1 << 30)

/* In words from the call stub's frame pointer. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define HOTSPOT_THREAD_ARGUMENT (-1)
#define HOTSPOT_HAS_FIXED_COLOR_BITS true
#else
#define HOTSPOT_THREAD_ARGUMENT 3
#define HOTSPOT_HAS_FIXED_COLOR_BITS false
#endif
/* On x86-64, one of the last four is set, and the address begins after that one. */
#define HOTSPOT_COLOR_BITS 16
#define HOTSPOT_FIRST_REMAP_BIT 12

/* In an object's first word. */
#define HOTSPOT_LOCK_BITS 3
#define HOTSPOT_HAS_MONITOR 2
#define HOTSPOT_HAS_MOVED 3

HOTSPOT_INLINE __u64 hotspot_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * HOTSPOT_HASH_MULTIPLIER;
	return hash ^ hash >> HOTSPOT_WORD_BITS / 2;
}

/* 0 if it cannot be read. size is at most 8. */
#define HOTSPOT_NUMBER(memory, address, size)                                                                          \
	({                                                                                                             \
		__u64 number_ = 0;                                                                                     \
		HOTSPOT_READ(memory, &number_, size, address) ? number_ : 0;                                           \
	})

/* A read that fails is slow in BPF, so null pointers are not followed. */
HOTSPOT_INLINE __u64 hotspot_follow(HOTSPOT_MEMORY memory, __u64 pointer, __u64 offset)
{
	return pointer ? HOTSPOT_NUMBER(memory, pointer + offset, sizeof(__u64)) : 0;
}

HOTSPOT_INLINE bool hotspot_is_code(const struct hotspot_process *process, __u64 address)
{
	return address - process->code_start < process->code_bytes;
}

HOTSPOT_INLINE bool hotspot_is_interpreter(const struct hotspot_process *process, __u64 address)
{
	return address - process->code_start - process->interpreter_start < process->interpreter_bytes;
}

/* The archive is a mapped file, so its pages may be out of memory, where BPF cannot read them. But nothing in it is
 * ever freed, so there an address is identity enough. */
HOTSPOT_INLINE bool hotspot_is_archived(const struct hotspot_process *process, __u64 address)
{
	return (address >> HOTSPOT_ARCHIVE_SHIFT) - process->archive_start < process->archive_size;
}

/* `frame` points into a copy of the stack, just below a word that may be a return address. `near` is close by. */
HOTSPOT_INLINE bool hotspot_may_be_interpreted(const __u64 *frame, __u64 near)
{
	return frame[HOTSPOT_SENDER_SP_SLOT] - near + HOTSPOT_MAX_FRAME_BYTES < 2 * HOTSPOT_MAX_FRAME_BYTES;
}

/* A heap's segment map has a byte for each segment: 0 where a block begins, and otherwise how far to go back. */
HOTSPOT_INLINE bool hotspot_note_code(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 address,
				      struct hotspot_note *ret)
{
	__u64 distance = address - process->code_start, heap = 0, map = 0;

	for (int i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
		if (distance >= process->heap_starts[i]) {
			heap = process->heap_starts[i];
			map = process->segment_maps[i];
		}
	}

	__u64 segment = (distance - heap) >> process->segment_shift;
	__u8 hop = 1;
	for (int hops = 0; hop; hops++) {
		if (hops == HOTSPOT_MAX_SEGMENT_HOPS || !HOTSPOT_READ(memory, &hop, sizeof(hop), map + segment) ||
		    hop == HOTSPOT_FREE_SEGMENT)
			return false;
		segment -= hop;
	}

	ret->address = address;
	ret->start = process->code_start + heap + (segment << process->segment_shift) + process->block_bytes;
	return HOTSPOT_READ(memory, &ret->stamp, sizeof(ret->stamp), ret->start + process->blob_compile_id) &&
	       HOTSPOT_READ(memory, &ret->size, sizeof(ret->size), ret->start + process->blob_frame_size);
}

/* A symbol begins with its length, a random number and a reference count. 0 if it cannot be read. */
HOTSPOT_INLINE __u64 hotspot_symbol_stamp(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 symbol)
{
	if (hotspot_is_archived(process, symbol))
		return hotspot_mix(0, symbol);

	__u64 head = hotspot_follow(memory, symbol, 0) & ~(HOTSPOT_SYMBOL_COUNT_MASK << process->symbol_count_bit);
	return head ? hotspot_mix(hotspot_mix(0, symbol), head) : 0;
}

struct hotspot_method {
	__u64 body; /* the ConstMethod */
	__u64 pool;
	__u64 class;
	__u64 class_name;
	__u64 name;
};

HOTSPOT_INLINE __u64 hotspot_pool_symbol(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 pool,
					 __u64 index)
{
	return index ? hotspot_follow(memory, pool, process->pool_bytes + index * sizeof(__u64)) : 0;
}

HOTSPOT_INLINE bool hotspot_read_method(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 method,
					struct hotspot_method *ret)
{
	ret->body = hotspot_follow(memory, method, process->method_body);
	ret->pool = hotspot_follow(memory, ret->body, process->body_pool);
	ret->class = hotspot_follow(memory, ret->pool, process->pool_class);
	ret->class_name = hotspot_follow(memory, ret->class, process->class_name);
	if (!ret->class_name)
		return false;

	__u64 index = HOTSPOT_NUMBER(memory, ret->body + process->body_name_index, sizeof(__u16));
	ret->name = hotspot_pool_symbol(memory, process, ret->pool, index);
	return ret->name;
}

HOTSPOT_INLINE bool hotspot_note_method(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 address,
					struct hotspot_note *ret)
{
	struct hotspot_method method;
	if (address % sizeof(__u64) || !hotspot_read_method(memory, process, address, &method))
		return false;

	__u64 of_class = hotspot_symbol_stamp(memory, process, method.class_name);
	__u64 of_name = hotspot_symbol_stamp(memory, process, method.name);
	ret->address = address;
	ret->start = method.body + process->body_bytes;
	ret->size = HOTSPOT_NUMBER(memory, method.body + process->body_code_size, sizeof(__u16));
	ret->stamp = hotspot_mix(hotspot_mix(of_class, of_name), ret->size);
	return of_class && of_name;
}

/* The object of a reference that fills a word. `colors` gathers the bits of all the references on the way to it. */
HOTSPOT_INLINE __u64 hotspot_object_at(const struct hotspot_objects *objects, __u64 reference, __u64 *colors)
{
	*colors |= reference;
	if (!objects->is_shifted)
		return reference;
	if (HOTSPOT_HAS_FIXED_COLOR_BITS)
		return reference >> HOTSPOT_COLOR_BITS;

	/* From 1, 2, 4 and 8 to 0, 1, 2 and 3, with no branch for the verifier to follow. */
	__u64 remap = (__u16)reference >> HOTSPOT_FIRST_REMAP_BIT;
	return reference >> (HOTSPOT_FIRST_REMAP_BIT + 1 + (remap >> 1) - (remap >> 3));
}

/* ZGC moves objects while the program runs, and corrects a reference only when it is next used. */
HOTSPOT_INLINE bool hotspot_may_be_stale(HOTSPOT_MEMORY memory, const struct hotspot_objects *objects, __u64 colors)
{
	return colors & hotspot_follow(memory, objects->stale_bits, 0);
}

/* The object that a field of another refers to, or 0. */
HOTSPOT_INLINE __u64 hotspot_object_field(HOTSPOT_MEMORY memory, const struct hotspot_objects *objects, __u64 object,
					  __u64 offset, __u64 *colors)
{
	if (!object || !offset)
		return 0;
	if (objects->reference_bytes == sizeof(__u64))
		return hotspot_object_at(objects, hotspot_follow(memory, object, offset), colors);

	__u64 narrow = HOTSPOT_NUMBER(memory, object + offset, sizeof(__u32));
	return narrow ? objects->base + (narrow << objects->shift) : 0;
}

HOTSPOT_INLINE __u64 hotspot_object_class(HOTSPOT_MEMORY memory, const struct hotspot_objects *objects, __u64 object)
{
	__u64 word = hotspot_follow(memory, object, objects->class_offset);
	/* A compact header loses its class when the collector writes the object's new address there. */
	if (!objects->class_offset && (word & HOTSPOT_LOCK_BITS) == HOTSPOT_HAS_MOVED)
		return 0;

	__u64 narrow = word >> objects->class_first_bit & ~0ULL >> (HOTSPOT_WORD_BITS - objects->class_bits);
	return narrow ? objects->class_base + (narrow << objects->class_shift) : 0;
}

/* The object that a JavaThread or a monitor holds in a field, or 0. */
HOTSPOT_INLINE __u64 hotspot_held_object(HOTSPOT_MEMORY memory, const struct hotspot_objects *objects, __u64 holder,
					 __u64 offset, __u64 *colors)
{
	__u64 word = hotspot_follow(memory, holder, offset);
	return hotspot_object_at(objects, objects->has_handles ? hotspot_follow(memory, word, 0) : word, colors);
}

HOTSPOT_INLINE __u32 hotspot_thread_id(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 thread)
{
	return hotspot_follow(memory, hotspot_follow(memory, thread, process->thread_os_thread), process->os_thread_id);
}

HOTSPOT_INLINE void hotspot_note_blocker(HOTSPOT_MEMORY memory, const struct hotspot_process *process, __u64 thread,
					 struct hotspot_blocker *ret)
{
	const struct hotspot_objects *objects = &process->objects;
	__u64 monitor = hotspot_follow(memory, thread, process->thread_monitor), colors = 0;
	__u64 object = hotspot_held_object(memory, objects, monitor ?: thread,
					   monitor ? process->monitor_object : process->thread_object, &colors);

	if (!monitor)
		object = hotspot_object_field(memory, objects, object, process->object_park_blocker, &colors);
	/* An object that points back to the monitor is the right one, or a copy of it. */
	if (hotspot_may_be_stale(memory, objects, colors) &&
	    (!monitor || hotspot_follow(memory, object, 0) != (monitor | HOTSPOT_HAS_MONITOR)))
		return;

	__u64 class = hotspot_object_class(memory, objects, object);
	ret->is_parked = !monitor;
	ret->class_name = hotspot_follow(memory, class, process->class_name);
	ret->stamp = hotspot_symbol_stamp(memory, process, ret->class_name);
}

/* The JVM passes the thread to the stub through which it calls Java. `ret` starts as zeroes. */
HOTSPOT_INLINE void hotspot_note_thread(HOTSPOT_MEMORY memory, const struct hotspot_process *process,
					__u64 call_stub_fp, bool is_waiting, struct hotspot_record *ret)
{
	__u64 thread = hotspot_follow(memory, call_stub_fp, HOTSPOT_THREAD_ARGUMENT * sizeof(__u64));
	if (hotspot_follow(memory, thread, process->thread_stack_base) - call_stub_fp - 1 > HOTSPOT_MAX_STACK_BYTES)
		return;

	ret->thread = thread;
	ret->thread_id = hotspot_thread_id(memory, process, thread);
	if (is_waiting)
		hotspot_note_blocker(memory, process, thread, &ret->blocker);
}
