#include "resolve/trace.h"

#include "resolve/stack_table.h"

void trace_give_up(struct trace *trace, struct stack_table *stacks)
{
	uint32_t mark;

	trace->end = END_UNREADABLE_PROCESS;
	trace->blame = NO_PLACE;
	if (stack_table_add_marker(stacks, "[truncated]", &mark) ||
	    stack_table_add_stack(stacks, &mark, 1, &trace->user))
		*trace = TRACE_LOST;
}

struct trace trace_copy(const struct trace *trace, const struct stack_table *from, struct stack_table *to)
{
	struct trace copy = *trace;
	uint32_t *places[] = { &copy.name, &copy.blame, &copy.lock, &copy.thread };

	if (to == from || trace->is_lost)
		return copy;
	if (stack_table_copy_stack(to, from, &copy.user) || stack_table_copy_stack(to, from, &copy.kernel))
		return TRACE_LOST;
	for (size_t i = 0; i < LENGTH(places); i++)
		if (*places[i] != NO_PLACE && stack_table_copy_place(to, from, places[i]))
			return TRACE_LOST;
	copy.cause.object = label_texts_copy(&to->texts, &from->texts, copy.cause.object);
	copy.cmdline = label_texts_copy(&to->texts, &from->texts, copy.cmdline);
	copy.runtime_lock = label_texts_copy(&to->texts, &from->texts, copy.runtime_lock);
	return copy;
}
