/* Gives a trace the labels that come from its record's details: the cause of a wait, and the command line. */
#include <string.h>

#include "base/clock.h"
#include "resolve/details.h"
#include "resolve/lock_names.h"
#include "resolve/resolver.h"
#include "target/cmdline.h"
#include "target/memory.h"

#define LONG_WAIT_US 50000

static uint32_t keep_object(struct stack_table *stacks, const struct stack_record *record, enum wait_reason reason,
			    const char *text)
{
	uint64_t length_us = record->flags & STACK_SPANS_CUT ? (record->time_ns - record->wait_start_ns) / NS_PER_US
							     : record->blocked.longest_us;

	return label_texts_add(&stacks->texts,
			       (struct text_sort){ record->origin.pid, reason, length_us >= LONG_WAIT_US }, text);
}

/* BPF can read a path only from the memory of the current thread, and else gives its address. */
static struct detail_text read_path(struct resolver *resolver, const struct stack_view *view)
{
	struct memory_span span = { view->record->origin.tid, view->details->head.number, MAX_OBJECT_BYTES };
	struct details details = { view->details->head, "" };
	CLEANUP(free) uint8_t *bytes = NULL;

	if (!memory_read(resolver->io, view->record->origin.pid, &span, 1, &bytes)) {
		details.head.object_bytes = strnlen((const char *)bytes, MAX_OBJECT_BYTES);
		details.head.flags |= details.head.object_bytes == MAX_OBJECT_BYTES ? DETAIL_OBJECT_CUT : 0;
		memcpy(details.text, bytes, details.head.object_bytes);
	}
	return details_object(&details);
}

static void describe_futex(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			   struct process *process, struct wait_cause *cause)
{
	const struct details_head *head = &view->details->head;
	enum wait_reason known =
		process ? runtimes_reason_of_futex(resolver->runtimes, process, head->number, view->record->time_ns)
			: REASON_NONE;

	if (known) {
		cause->reason = known;
		return;
	}
	cause->futex_type = head->futex_type;
	if (!resolver->options->objects || !head->futex_type)
		return;

	struct lock_name name = lock_names_find(resolver->lock_names, head->futex_type, head->number, process);
	/* The two have separate shares, so that many addresses cannot crowd out a variable's name. */
	cause->object = keep_object(stacks, view->record, lock_name_is_address(name.text) ? REASON_LOCK : REASON_EVENT,
				    name.text);
}

static struct wait_cause find_cause(struct resolver *resolver, struct stack_table *stacks,
				    const struct stack_view *view, struct process *process)
{
	const struct stack_record *record = view->record;
	const struct details_head *head = &view->details->head;
	struct wait_cause cause = {
		.reason = details_reason(view->details, record->origin.state),
		.socket = details_socket_role(view->details),
		.is_page_fault = head->call == WAIT_CALL_NONE && head->object != WAIT_OBJECT_NONE,
	};

	if (head->object == WAIT_OBJECT_FUTEX && cause.reason == REASON_EVENT) {
		describe_futex(resolver, stacks, view, process, &cause);
	} else if (resolver->options->objects) {
		bool is_unread = head->object == WAIT_OBJECT_NAME && head->number && process &&
				 record->origin.source == SOURCE_LISTED;
		struct detail_text object = is_unread ? read_path(resolver, view) : details_object(view->details);
		cause.object = keep_object(stacks, record, cause.reason, object.text);
	}
	return cause;
}

static uint32_t keep_cmdline(struct stack_table *stacks, uint32_t pid, const char *bytes, size_t size, bool is_cut)
{
	return label_texts_add(&stacks->texts, (struct text_sort){ .pid = pid },
			       details_cmdline(bytes, size, is_cut).text);
}

/* For a record that brought none: one from a listing, or from a kernel on which an interrupt may not read it. */
static uint32_t recall_cmdline(struct resolver *resolver, struct stack_table *stacks, const struct stack_record *record,
			       struct process *process)
{
	struct process_notes *notes = process ? process->notes : NULL;
	uint32_t pid = record->origin.pid;
	char bytes[MAX_CMDLINE_BYTES + 1];

	if (!notes)
		return record->origin.has_user_stack ? NO_TEXT : label_texts_last_cmdline(&stacks->texts, pid);

	/* The threads of one listing share a reading, and other records are served by one that is a second old. */
	bool is_listed = record->origin.source == SOURCE_LISTED;
	uint32_t last = notes->cmdline_ns ? label_texts_last_cmdline(&stacks->texts, pid) : NO_TEXT;
	if (notes->cmdline_ns + (is_listed || last == NO_TEXT ? 0 : NS_PER_SECOND) >= record->time_ns)
		return last;

	notes->cmdline_ns = clock_monotonic_ns();
	ssize_t size = cmdline_read(resolver->io, pid, record->origin.tid, bytes, sizeof(bytes));
	return size > 0 ? keep_cmdline(stacks, pid, bytes, size, size > MAX_CMDLINE_BYTES) : last;
}

static uint32_t find_cmdline(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			     struct process *process)
{
	const struct details *details = view->details;
	struct process_notes *notes = process ? process->notes : NULL;

	if (!details || !details->head.cmdline_bytes)
		return recall_cmdline(resolver, stacks, view->record, process);
	if (notes)
		notes->cmdline_ns = MAX(notes->cmdline_ns, view->record->time_ns);
	return keep_cmdline(stacks, view->record->origin.pid, details->text + details->head.object_bytes,
			    details->head.cmdline_bytes, details->head.flags & DETAIL_CMDLINE_CUT);
}

void resolver_label_trace(struct resolver *resolver, struct stack_table *stacks, const struct stack_view *view,
			  struct process *process, struct trace *trace)
{
	const struct origin *origin = &view->record->origin;
	bool is_wait = origin->source == SOURCE_WAIT || origin->source == SOURCE_LISTED;

	if (trace->is_lost)
		return;
	/* Where the kernel's table of details was full, a count has none. Its frames may still tell. */
	if (is_wait && origin->state > STATE_RUNNABLE)
		trace->cause = view->details ? find_cause(resolver, stacks, view, process)
					     : (struct wait_cause){ .reason = REASON_OTHER };
	if (trace->cause.futex_type && trace->runtime_lock && resolver->options->objects)
		trace->cause.object = trace->runtime_lock;
	if (resolver->options->cmdline && origin->source != SOURCE_WAKER)
		trace->cmdline = find_cmdline(resolver, stacks, view, process);
}
