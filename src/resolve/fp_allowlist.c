#include "resolve/fp_allowlist.h"

#include "base/table.h"

#define MAX_PROOFS 8192
#define MAX_ROOTS 4
#define MAX_ROOT_FRAMES 3

struct root {
	uint64_t start_address;
	uint64_t beyond[MAX_ROOT_FRAMES + 1];
};

struct fp_allowlist {
	struct table keys;
	struct root roots[MAX_ROOTS];
	size_t root_count;
};

void fp_allowlist_free(struct fp_allowlist *proofs)
{
	if (proofs)
		table_release(&proofs->keys);
	free(proofs);
}

static const struct root *find_root(const struct fp_allowlist *proofs, uint64_t start_address)
{
	for (size_t i = 0; proofs && i < proofs->root_count; i++)
		if (proofs->roots[i].start_address == start_address)
			return &proofs->roots[i];
	return NULL;
}

const uint64_t *fp_allowlist_beyond(const struct fp_allowlist *proofs, uint64_t start_address)
{
	static const uint64_t nothing[] = { 0 };
	const struct root *root = find_root(proofs, start_address);

	return root ? root->beyond : nothing;
}

/* The index of the start frame, if the kernel's walk gets that far rightly; else 0. */
static size_t walkable_depth(const struct unwind_result *unwound)
{
	for (size_t i = 0; unwound->end == UNWIND_END_ROOT && i < MIN(unwound->count, MAX_CHAIN_FRAMES); i++) {
		if (unwound->frames[i].is_start)
			return unwound->count - i - 1 <= MAX_ROOT_FRAMES ? i : 0;
		if (!unwound->frames[i].keeps_frame_pointer)
			break;
	}
	return 0;
}

static bool remember_root(struct fp_allowlist *proofs, const struct unwind_result *unwound, size_t start)
{
	if (find_root(proofs, unwound->frames[start].address))
		return true;
	if (proofs->root_count == MAX_ROOTS)
		return false;

	struct root *root = &proofs->roots[proofs->root_count++];
	*root = (struct root){ .start_address = unwound->frames[start].address };
	for (size_t i = start + 1; i < unwound->count; i++)
		root->beyond[i - start - 1] = unwound->frames[i].address;
	return true;
}

bool fp_allowlist_learn(struct fp_allowlist **proofs, struct programs *programs, const struct stack_record *record,
			const struct unwind_result *unwound)
{
	/* BPF hashes the callers only once the leaf is proven. */
	uint64_t key = record->callers_proof ? record->callers_proof : record->leaf_proof;
	size_t start = key ? walkable_depth(unwound) : 0;
	if (!start)
		return false;

	if (!*proofs) {
		*proofs = calloc(1, sizeof(**proofs));
		if (!*proofs)
			return false;
		(*proofs)->keys = TABLE_OF(uint64_t, bool);
	}
	if ((*proofs)->keys.count >= MAX_PROOFS)
		fp_allowlist_withdraw(*proofs, programs);
	if (!remember_root(*proofs, unwound, start) || !table_insert(&(*proofs)->keys, &key, NULL))
		return false;

	programs_add_proof(programs, key);
	return true;
}

void fp_allowlist_withdraw(struct fp_allowlist *proofs, struct programs *programs)
{
	if (!proofs)
		return;
	TABLE_FOREACH(bool, value, &proofs->keys)
		programs_remove_proof(programs, *(const uint64_t *)table_key(&proofs->keys, value));
	table_release(&proofs->keys);
}
