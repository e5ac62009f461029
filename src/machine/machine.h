/* All that unwinding needs to know about a processor. Each is described in its own machine_*.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "machine/rule.h"

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

/* A place in a file's code, with the number of bytes that may be read on each side of it. */
struct code {
	const uint8_t *bytes;
	size_t before;
	size_t after;
	uint64_t address;
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL, /* target is 0 if the call is indirect */
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_RETURN, /* or a jump to another function through its GOT entry */
	FLOW_UNKNOWN,
};

enum effect_kind {
	EFFECT_MOVE,  /* value = base + offset */
	EFFECT_LOAD,  /* value = *(base + offset) */
	EFFECT_STORE, /* *(base + offset) = value */
};

/* value and base are registers. */
struct effect {
	enum effect_kind kind;
	uint8_t value;
	uint8_t base;
	int32_t offset;
};

/* An instruction, as far as it matters to the frame. */
struct instruction {
	size_t size;
	enum flow flow;
	uint64_t target;
	uint32_t clobbers; /* registers that it changes other than by its effects */
	bool uses_thread_block;
	bool is_indirect_jump; /* with FLOW_RETURN or FLOW_UNKNOWN */
	size_t effect_count;
	struct effect effects[4];
};

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, unsigned value,
				   unsigned base, int32_t offset)
{
	instruction->effects[instruction->effect_count++] = (struct effect){ kind, value, base, offset };
}

/* Instructions that are known by their bytes. */
enum idiom {
	IDIOM_SIGNAL_RETURN,
	IDIOM_CONTEXT_RETURN, /* where a function that makecontext() started returns to */
	IDIOM_FIBER_RETURN,   /* the same for make_fcontext(), of Boost.Context and the libraries that copy it */
	IDIOM_AFTER_CLONE,
	IDIOM_SETJMP,
	IDIOM_FRAME_PROLOGUE,
	IDIOM_PLT_HEAD, /* only where it pushes the link register */
};

struct machine {
	uint16_t id;
	uint8_t word_bytes;
	uint8_t register_count;
	uint8_t sp;
	uint8_t fp;
	uint8_t result;
	uint8_t first_argument;
	uint8_t return_column;       /* of the return address in DWARF's tables */
	uint8_t signal_return_bytes; /* the length of that idiom */
	bool has_link_register;      /* a call leaves the return address in return_column, not on the stack */
	uint32_t preserved;          /* the registers that a call leaves alone, but for sp */
	uint64_t address_mask;       /* takes a pointer authentication code off a return address */
	const uint8_t *from_sampled; /* each register's number in a sample; NULL if that is the same */

	bool (*follows_call)(struct code code);

	/* These may be NULL, and then code that has no table ends the stack. */
	bool (*decode)(struct code code, struct instruction *ret);
	bool (*is_idiom)(struct code code, enum idiom idiom);
	void (*signal_rule)(struct rule *ret);
	void (*go_rule)(uint32_t frame_bytes, bool linked, struct rule *ret);

	/* May be NULL. For a machine whose clone() has rules that hold in the parent alone. */
	bool (*is_new_thread)(const uint64_t *registers);
};

extern const struct machine machine_x86_64, machine_i386, machine_arm64;

/* NULL for a machine that this build cannot unwind. */
const struct machine *machine_find(uint16_t id, bool is_64_bit);
const struct machine *machine_of_host(void);

/* The step that the kernel's walk takes. */
void machine_frame_pointer_rule(const struct machine *machine, struct rule *ret);
