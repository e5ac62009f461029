/* The stacks of threads that are asleep when a window ends, read from their process's memory. */
#include "base/units.h"
#include "resolve/resolver.h"
#include "target/memory.h"

#define MAX_BATCH_THREADS 256
#define MAX_BATCH_BYTES MIB
#define UNKNOWN_STACK_BYTES (64 * KIB)

static struct memory_span span_of(const struct stack_record *record)
{
	size_t live = record->live_stack_bytes <= MAX_LIVE_STACK_BYTES ? record->live_stack_bytes : UNKNOWN_STACK_BYTES;

	if (!record->origin.has_user_stack)
		return (struct memory_span){ record->origin.tid, 0, 0 };
	return (struct memory_span){ record->origin.tid, record->registers[REGISTER_SP] - RED_ZONE_BYTES,
				     RED_ZONE_BYTES + live + sizeof(uint64_t) };
}

void resolver_trace_sleepers(struct resolver *resolver, struct stack_table *stacks,
			     const struct stack_record *const *records, size_t count, sleeper_visitor *visit,
			     void *context)
{
	for (size_t taken; count; records += taken, count -= taken) {
		struct memory_span spans[MAX_BATCH_THREADS];
		CLEANUP(free) uint8_t *bytes = NULL;
		size_t size = 0;

		for (taken = 0; taken < MIN(count, MAX_BATCH_THREADS) && size < MAX_BATCH_BYTES; taken++) {
			spans[taken] = span_of(records[taken]);
			size += spans[taken].size;
		}
		if (size)
			memory_read(resolver->io, records[0]->origin.pid, spans, taken, &bytes);

		for (size_t i = 0, position = 0; i < taken; position += spans[i++].size) {
			struct stack_view view = stack_view_of(records[i]);
			struct unwind_stack stack = { spans[i].address, bytes ? bytes + position : NULL,
						      spans[i].size };
			struct trace trace =
				resolver_trace(resolver, stacks, &view, bytes && stack.size ? &stack : NULL);
			if (!visit(records[i], &trace, context))
				return;
		}
	}
}
