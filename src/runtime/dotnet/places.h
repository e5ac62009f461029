/* What the code at an address was when a sample was taken.
 *
 * CoreCLR never frees ordinary code, so that is read late, and kept. What can be freed comes from the walker's notes.
 */
#pragma once

#include "base/table.h"
#include "runtime/dotnet/code.h"
#include "runtime/runtime.h"

struct dotnet_known;

/* The state of an instance. */
struct dotnet_places {
	struct dotnet_runtime runtime;
	/* In order of address. A leaf may be anywhere in a function, so a table by key would not do. */
	ARRAY(struct dotnet_known *) known;
	/* For each heap or image that stays, by its start: when it was first seen. */
	struct table ranges;
	size_t bytes;
	/* When the process was first seen, and when it was last read for new code. */
	uint64_t attached_ns;
	uint64_t learnt_ns;
	/* When the waiting threads are next read; 0 for never. */
	uint64_t census_ns;
	/* Of the latest sample. */
	uint64_t sample_ns;
	size_t lookups;
	struct dotnet_known *passing;
};

struct dotnet_place {
	const struct dotnet_function *function;
	const char *name; /* empty if it has none */
};

/* `mapping` held the address at the sample. The result is valid until the next call. -ENOENT: the runtime was read,
 * and does not have that code. Any other error: it cannot be told. */
int dotnet_places_find(struct runtime_instance *instance, const struct runtime_sample *sample, uint64_t address,
		       const struct mapping *mapping, struct dotnet_place *ret);

/* For reading ahead of the samples. The address must be of code that has run. */
bool dotnet_may_hold_methods(const struct mapping *mapping);
bool dotnet_places_have(const struct dotnet_places *places, uint64_t address);
void dotnet_places_learn(struct runtime_instance *instance, uint64_t address);

/* Frees all that can be read again. */
void dotnet_places_forget(struct dotnet_places *places);
