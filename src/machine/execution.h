/* What a run of instructions does to the registers and the stack, without running it. */
#pragma once

#include "machine/machine.h"

#define EXECUTION_MAX_STORES 24

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM,    /* base + offset */
	VALUE_STORED, /* *(base + offset) */
};

/* In terms of the registers and memory as they were where the path began. */
struct value {
	uint8_t kind;
	uint8_t base;
	int32_t offset;
};

struct store {
	struct value slot;
	struct value value;
};

struct execution {
	uint64_t address;
	struct value registers[RULE_REGISTERS];
	struct value sp_at_call;
	uint32_t reloaded; /* the registers that were last loaded from memory, rather than stored there */
	uint32_t mislaid;  /* those that were stored on the stack while the stack pointer was unknown */
	size_t store_count;
	struct store stores[EXECUTION_MAX_STORES];
};

struct value value_add(struct value value, int32_t offset);

/* An unknown value equals nothing. */
bool value_equal(struct value a, struct value b);

/* Adds the step that gives the target this value. False if no step can. */
bool value_add_step(struct rule *rule, unsigned target, struct value value);

/* after_call: the address is where a call returns to. */
void execution_begin(struct execution *execution, const struct machine *machine, uint64_t address, bool after_call);

/* Goes on to the next instruction in memory; a jump is the caller's to take. */
void execution_apply(struct execution *execution, const struct machine *machine, const struct instruction *instruction);

struct value execution_load(const struct execution *execution, struct value slot);
