#include "runtime/go/sites.h"

#include <string.h>

#include "machine/machine.h"
#include "runtime/go/peer.h"

#define MAX_FRAMES 512
/* Past this, goroutines at new sites have only their reason. */
#define MAX_BYTES (4 * MIB)
/* A method that tells of the peer is among this many of the innermost frames. */
#define PEER_FRAMES 8

struct go_site {
	uint64_t key;
	uint64_t goroutines;
	uint64_t new_waits;

	/* The key is a hash of the rest. */
	const char *state;
	struct go_peer peer;
	uint32_t is_runnable;
	enum unwind_end end;
	size_t depth;
	uint64_t addresses[];
};

void go_sites_init(struct go_sites *sites)
{
	*sites = (struct go_sites){ .table = TABLE_OF(uint64_t, struct go_site *) };
}

void go_sites_release(struct go_sites *sites)
{
	TABLE_FOREACH(struct go_site *, site, &sites->table)
		free(*site);
	table_release(&sites->table);
	sites->bytes = 0;
}

static struct unwind_code find_code(uint64_t address, void *context)
{
	struct runtime_instance *instance = context;
	struct mapping *mapping = process_find_mapping(instance->process, address, FOREVER - 1);

	if (!mapping || !mapping->path[0])
		return (struct unwind_code){ .kind = UNWIND_CODE_NONE };
	return (struct unwind_code){ UNWIND_CODE_FILE,
				     instance->options->open(instance->process, mapping, instance->options->context),
				     address - mapping->start + mapping->offset, mapping };
}

static void unwind(const struct go_unwinder *unwinder, const struct go_goroutine *goroutine, struct unwind_stack stack)
{
	const struct machine *machine = machine_of_host();
	struct unwind_registers registers = { .pc = goroutine->pc };

	registers.values[machine->sp] = goroutine->sp;
	registers.values[machine->fp] = goroutine->fp;
	if (machine->has_link_register)
		registers.values[machine->return_column] = goroutine->link;
	unwind_copy(&(struct unwind_input){ find_code, unwinder->instance, &registers, .stack = stack },
		    unwinder->result);
}

/* A method that still needs its receiver keeps it in its first argument's place, at the bottom of the caller's frame.
 */
static struct go_peer find_peer(const struct go_unwinder *unwinder, struct unwind_stack stack)
{
	const struct unwind_result *result = unwinder->result;
	size_t gap = machine_of_host()->has_link_register ? sizeof(uint64_t) : 0;

	for (const struct unwind_frame *frame = result->frames;
	     frame < result->frames + MIN(result->count, PEER_FRAMES); frame++) {
		for (enum go_method method = 0; method < GO_METHOD_COUNT; method++) {
			const struct object_symbol *code = &unwinder->file->methods[method];
			struct reader bytes = reader_of(stack.bytes, stack.size);
			if (frame->address - unwinder->bias - code->address < code->size &&
			    reader_seek(&bytes, frame->cfa + gap - stack.start))
				return go_peer_read(unwinder->instance->memory, method,
						    reader_unsigned(&bytes, sizeof(uint64_t)));
		}
	}
	return (struct go_peer){ 0 };
}

static size_t size_of(const struct go_site *site)
{
	return sizeof(*site) + site->depth * sizeof(*site->addresses);
}

static struct go_site **find_site(struct go_sites *sites, struct go_site *draft)
{
	draft->key = hash_bytes(&draft->state, size_of(draft) - offsetof(struct go_site, state));
	return table_find(&sites->table, &draft->key);
}

static struct go_site *add_site(struct go_sites *sites, struct go_site *draft)
{
	struct go_site **known = find_site(sites, draft);

	if (!known && sites->bytes > MAX_BYTES) {
		*draft = (struct go_site){ .state = draft->state,
					   .is_runnable = draft->is_runnable,
					   UNWIND_END_TOO_DEEP };
		known = find_site(sites, draft);
	}
	if (known)
		return *known;

	CLEANUP(free) struct go_site *site = malloc(size_of(draft));
	known = site ? table_insert(&sites->table, &draft->key, NULL) : NULL;
	if (!known)
		return NULL;
	sites->bytes += size_of(draft);
	return *known = memcpy(TAKE(site), draft, size_of(draft));
}

struct go_site *go_sites_enter(struct go_sites *sites, const struct go_unwinder *unwinder,
			       const struct go_goroutine *goroutine, const uint8_t *stacks)
{
	struct unwind_stack stack = { goroutine->sp, stacks + goroutine->stack_start, goroutine->stack_size };
	const struct unwind_result *result = unwinder->result;
	const char *reason = unwinder->layout->reasons[goroutine->reason];
	union {
		struct go_site site;
		char room[sizeof(struct go_site) + MAX_FRAMES * sizeof(uint64_t)];
	} draft;

	unwind(unwinder, goroutine, stack);
	memset(&draft.site, 0, sizeof(draft.site));
	draft.site.state = goroutine->is_runnable ? "[runnable]" : reason[0] ? reason : "[waiting]";
	if (!goroutine->is_runnable)
		draft.site.peer = find_peer(unwinder, stack);
	draft.site.is_runnable = goroutine->is_runnable;
	draft.site.end = result->count > MAX_FRAMES ? UNWIND_END_TOO_DEEP : result->end;
	draft.site.depth = MIN(result->count, MAX_FRAMES);
	for (size_t i = 0; i < draft.site.depth; i++)
		draft.site.addresses[i] = result->frames[i].address;

	struct go_site *site = add_site(sites, &draft.site);
	if (site) {
		site->goroutines++;
		site->new_waits += goroutine->is_new_wait;
	}
	return site;
}

void go_sites_leave(struct go_sites *sites, struct go_site *site)
{
	if (!site || --site->goroutines)
		return;
	table_remove(&sites->table, &site->key);
	sites->bytes -= size_of(site);
	free(site);
}

void go_sites_visit(struct go_sites *sites, uint64_t scale, runtime_wait_visitor *visit, void *context)
{
	TABLE_FOREACH(struct go_site *, entry, &sites->table) {
		struct go_site *site = *entry;
		visit(&(struct runtime_wait){ .addresses = site->addresses,
					      .depth = site->depth,
					      .end = site->end,
					      .state = site->state,
					      .is_runnable = site->is_runnable,
					      .object = site->peer.text,
					      .socket = site->peer.role,
					      .tasks = site->goroutines * scale,
					      .new_waits = TAKE_OR(site->new_waits, 0) * scale },
		      context);
	}
}
