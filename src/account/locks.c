#include "account/locks.h"

#include <string.h>

#define SYNCHRONISING_PLACES 8

/* Looked for in function names from the leaf outwards; the first that is found decides. */
static const struct {
	const char *part;
	bool is_contention;
} waiting_functions[] = {
	{ "cond_", false },       { "cnd_", false },       { "Condvar", false }, { "condition_variable", false },
	{ "sem_", false },        { "join", false },       { "barrier", false }, { "::park", false },
	{ "notesleep", false },   { "notetsleep", false }, { "mutex", true },    { "Mutex", true },
	{ "mtx_", true },         { "rwlock", true },      { "RwLock", true },   { "_lock_wait", true },
	{ "runtime.lock", true },
};

bool lock_is_contention(const struct stack_table *stacks, uint32_t user_stack, enum lock_type type)
{
	struct stack places = stack_table_get(stacks, user_stack);

	for (size_t i = 0; type <= LOCK_FUTEX_BITSET && i < MIN(places.depth, SYNCHRONISING_PLACES); i++) {
		struct stack names = stack_table_place_names(stacks, places.frames[i]);
		for (size_t inner = names.depth; inner-- > 0;) {
			const char *name = profile_frame(stacks->names, names.frames[inner]).name;
			for (size_t known = 0; known < LENGTH(waiting_functions); known++)
				if (strstr(name, waiting_functions[known].part))
					return waiting_functions[known].is_contention;
		}
	}
	/* glibc takes its locks with the plain call, and does its other waiting with the bitset one. */
	return type != LOCK_FUTEX_BITSET;
}
