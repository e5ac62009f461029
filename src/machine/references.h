/* The variables that code refers to. That finds those that have no symbol, through a function that has one. */
#pragma once

#include "machine/machine.h"

#define REFERENCES_MAX 96

struct references {
	/* In the order of the code. Each is a variable's address, or that of a pointer to it. */
	uint64_t addresses[REFERENCES_MAX];
	size_t count;
	/* The target of the first direct call, or 0. */
	uint64_t first_call;
};

/* Adds those in all the instructions from there on, which may be more than one function's. For x86-64 and arm64. */
void references_add(const struct machine *machine, struct code code, struct references *found);

static inline struct references references_find(const struct machine *machine, struct code code)
{
	struct references found = { 0 };

	references_add(machine, code, &found);
	return found;
}
