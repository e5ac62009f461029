/* A piece of the code cache: a compiled method, or some of the JVM's own stubs. */
#pragma once

#include "runtime/hotspot/vm.h"

#define HOTSPOT_BLOB_NAME_BYTES 56

enum hotspot_blob_kind {
	HOTSPOT_BLOB_STUB,
	HOTSPOT_BLOB_METHOD,
	/* Calls a native method from compiled code. */
	HOTSPOT_BLOB_WRAPPER,
	/* Only passes a call on, and makes no frame. */
	HOTSPOT_BLOB_DISPATCH,
	/* Brings the frames of a virtual thread back from the heap. */
	HOTSPOT_BLOB_THAW,
	/* Is called from native code. */
	HOTSPOT_BLOB_UPCALL,
};

/* A place in compiled code for which the JVM knows the Java frames: a PcDesc. */
struct hotspot_site {
	int32_t pc; /* from the start of the code */
	int32_t scope;
};

struct hotspot_blob {
	enum hotspot_blob_kind kind;
	uint32_t original_pc; /* where a deoptimized frame keeps its return address, from its stack pointer */
	uint64_t code;
	uint64_t end;
	uint64_t frame_complete; /* where the prologue ends; 0 if that is not said */
	union {
		char name[HOTSPOT_BLOB_NAME_BYTES];
		struct {
			uint64_t method;
			/* The return address of a deoptimized frame is one of these. */
			uint64_t deoptimizers[2];
			/* From here on lie the steps by which its calls reach distant or interpreted callees. */
			uint64_t stubs;
			uint64_t scopes;
			uint64_t metadata;
		};
	};
	size_t site_count;
	struct hotspot_site sites[];
};

static inline bool hotspot_blob_has_method(const struct hotspot_blob *blob)
{
	return blob->kind == HOTSPOT_BLOB_METHOD || blob->kind == HOTSPOT_BLOB_WRAPPER;
}

/* An entry of runtime/cache.h. NULL if the blob is no longer the one that was noted, or without memory. */
struct hotspot_blob *hotspot_blob_read(struct target_reader *memory, const struct hotspot_vm *vm,
				       const struct hotspot_note *note);

/* Ask after reading what a compiled method refers to: if it is still there, that had not been freed either. */
bool hotspot_blob_is_live(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_note *note,
			  uint64_t method);

/* The first at or after pc, or NULL. */
const struct hotspot_site *hotspot_blob_find_site(const struct hotspot_blob *blob, uint64_t pc);
