#include "alloc/sites.h"

#include <string.h>

#include "base/text.h"
#include "object/flow.h"

static const struct {
	const char *name;
	enum allocator_site site;
	/* Elsewhere new and delete call malloc and free. */
	bool is_jemalloc_only;
} functions[] = {
	{ "malloc", SITE_MALLOC, false },
	{ "calloc", SITE_CALLOC, false },
	{ "realloc", SITE_REALLOC, false },
	{ "posix_memalign", SITE_POSIX_MEMALIGN, false },
	{ "aligned_alloc", SITE_MEMALIGN, false },
	{ "memalign", SITE_MEMALIGN, false },
	{ "valloc", SITE_MALLOC, false },
	{ "pvalloc", SITE_MALLOC, false },
	{ "mmap", SITE_MMAP, false },
	{ "free", SITE_FREE, false },
	{ "munmap", SITE_FREE, false },
	{ "mallocx", SITE_MALLOC, true },
	{ "rallocx", SITE_REALLOC, true },
	{ "dallocx", SITE_FREE, true },
	{ "sdallocx", SITE_FREE, true },
	{ "_Znwm", SITE_MALLOC, true },
	{ "_Znam", SITE_MALLOC, true },
	{ "_ZnwmRKSt9nothrow_t", SITE_MALLOC, true },
	{ "_ZnamRKSt9nothrow_t", SITE_MALLOC, true },
	{ "_ZnwmSt11align_val_t", SITE_MALLOC, true },
	{ "_ZnamSt11align_val_t", SITE_MALLOC, true },
	{ "_ZdlPv", SITE_FREE, true },
	{ "_ZdaPv", SITE_FREE, true },
	{ "_ZdlPvm", SITE_FREE, true },
	{ "_ZdaPvm", SITE_FREE, true },
	{ "_ZdlPvSt11align_val_t", SITE_FREE, true },
	{ "_ZdaPvSt11align_val_t", SITE_FREE, true },
	{ "_ZdlPvmSt11align_val_t", SITE_FREE, true },
	{ "_ZdaPvmSt11align_val_t", SITE_FREE, true },
};

_Static_assert(LENGTH(functions) <= FLOW_MAX_ENTRIES && FLOW_MAX_ENTRIES + FLOW_MAX_EXITS <= MAX_UPROBE_SITES &&
		       FLOW_MAX_INNER_CALLS < INNER_CALL_SLOTS,
	       "every site must fit");

struct entries {
	size_t count;
	uint64_t addresses[FLOW_MAX_ENTRIES];
	enum allocator_site sites[FLOW_MAX_ENTRIES];
};

static bool has_entry(const struct entries *entries, uint64_t address)
{
	for (size_t i = 0; i < entries->count; i++)
		if (entries->addresses[i] == address)
			return true;
	return false;
}

/* Adds either the functions that free, or the others. One function may have several names. */
static void add_entries(struct object *object, bool is_jemalloc, bool frees, struct entries *entries)
{
	struct object_symbol symbol;

	for (size_t i = 0; i < LENGTH(functions); i++) {
		if ((functions[i].is_jemalloc_only && !is_jemalloc) || (functions[i].site == SITE_FREE) != frees ||
		    object_find_symbol(object, functions[i].name, &symbol) || !symbol.offset ||
		    has_entry(entries, symbol.address))
			continue;
		entries->addresses[entries->count] = symbol.address;
		entries->sites[entries->count++] = functions[i].site;
	}
}

static int add_site(const struct object *object, uint64_t address, enum allocator_site site, bool may_tail_call,
		    struct uprobe_sites *sites)
{
	if (!object_offset_of(object, address, &sites->offsets[sites->count]))
		return -EFAULT;
	sites->cookies[sites->count++] =
		(union allocator_cookie){ .address = (uint32_t)address, .site = site, .may_tail_call = may_tail_call };
	return 0;
}

static int add_exits(const struct object *object, const struct flow_facts *flow, const struct entries *entries,
		     struct uprobe_sites *sites)
{
	uint32_t callocs = 0;
	int err = 0;

	for (size_t i = 0; i < entries->count; i++)
		callocs |= (uint32_t)(entries->sites[i] == SITE_CALLOC) << i;

	/* Any other jump leads to a function that is probed in its own right, or whose return goes unseen and is noted.
	 */
	for (const struct flow_exit *exit = flow->exits; !err && exit < flow->exits + flow->exit_count; exit++)
		if (!has_entry(entries, exit->address) && (exit->kind == FLOW_EXIT_RETURN || exit->entries & callocs))
			err = add_site(object, exit->address,
				       exit->kind == FLOW_EXIT_RETURN ? SITE_RETURN : SITE_CALLOC_JUMP, false, sites);
	return err;
}

int allocator_sites_find(struct object *object, bool is_live, struct uprobe_sites *ret)
{
	struct entries entries = { 0 };
	struct object_symbol symbol;
	struct flow_facts flow;

	if (!object_facts(object)->is_64_bit || text_starts_with(object_facts(object)->soname, "ld-linux") ||
	    object_find_symbol(object, "malloc", &symbol) || !symbol.offset)
		return -ENOENT;

	bool is_jemalloc = !object_find_symbol(object, "mallocx", &symbol);
	add_entries(object, is_jemalloc, false, &entries);
	int err = object_follow_flow(object, entries.addresses, entries.count, &flow);
	if (err)
		return err;

	memset(&ret->inner_calls, UINT8_MAX, sizeof(ret->inner_calls));
	for (size_t i = 0; i < flow.inner_call_count; i++)
		ret->inner_calls.addresses[i] = (uint32_t)flow.inner_calls[i];

	/* Exits and frees come first, so that no block is seen to be made before it can be seen to go. */
	ret->count = 0;
	if (is_live) {
		add_entries(object, is_jemalloc, true, &entries);
		err = add_exits(object, &flow, &entries, ret);
	}
	for (size_t i = entries.count; !err && i-- > 0;)
		err = add_site(object, entries.addresses[i], entries.sites[i], flow.tail_callers >> i & 1, ret);
	return err;
}
