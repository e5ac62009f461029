#include "pipeline/polls.h"

#include <string.h>

#include "base/clock.h"
#include "resolve/details.h"
#include "runtime/polls.h"
#include "target/cmdline.h"

struct polled {
	struct origin origin;
	uint64_t charged_until_ns;
	/* Of the process with this serial. It may be NULL. */
	uint64_t serial;
	char *cmdline;
};

struct span {
	const struct polls *polls;
	const struct process *process;
	const struct polled *polled;
	uint64_t from_ns;
	uint64_t to_ns;
};

void polls_init(struct polls *polls, struct resolver *resolver, struct accounts *accounts)
{
	*polls = (struct polls){ resolver, accounts, TABLE_OF(uint32_t, struct polled) };
}

void polls_release(struct polls *polls)
{
	TABLE_FOREACH(struct polled, polled, &polls->processes)
		free(polled->cmdline);
	table_release(&polls->processes);
}

void polls_see(struct polls *polls, uint32_t pid, uint64_t cgroup_id, const char name[NAME_BYTES])
{
	bool is_new = false;
	struct polled *polled = polls->resolver->options->polls ? table_insert(&polls->processes, &pid, &is_new) : NULL;
	if (!polled)
		return;

	if (is_new)
		polled->charged_until_ns = clock_monotonic_ns();
	polled->origin = (struct origin){ .pid = pid, .cgroup_id = cgroup_id };
	memcpy(polled->origin.process_name, name, NAME_BYTES);
}

void polls_prepare(struct polls *polls, uint32_t pid)
{
	struct resolver *resolver = polls->resolver;
	struct process *process =
		resolver->options->polls ? processes_find(resolver->processes, pid, clock_monotonic_ns()) : NULL;
	struct mapping *program = process ? process_program(process) : NULL;

	if (program && modules_open(resolver->namers.modules, process, program))
		runtimes_see_process(resolver->runtimes, process);
}

static int add_place(const struct span *span, struct stack_table *stacks, uint64_t address, uint32_t *ret_place)
{
	const struct mapping *mapping = process_find_mapping(span->process, address, span->to_ns - 1);
	const struct module *module =
		mapping ? modules_find(span->polls->resolver->namers.modules, mapping->module_id) : NULL;

	return module ? stack_table_add_native(stacks, module, address - mapping->start + mapping->offset, ret_place)
		      : stack_table_add_named(stacks, &(struct frame){ .name = "[unknown]" }, ret_place);
}

static struct trace trace_of(const struct span *span, struct stack_table *stacks, const struct runtime_wait *wait)
{
	CLEANUP(free) uint32_t *places = calloc(wait->depth + 2, sizeof(*places));
	struct trace trace = TRACE_EMPTY;
	size_t count = 0;

	trace.is_lost = !places || stack_table_add_marker(stacks, wait->state, &places[count++]);
	for (size_t i = 0; !trace.is_lost && i < wait->depth; i++)
		trace.is_lost = add_place(span, stacks, wait->addresses[i], &places[count++]);
	trace.is_lost =
		trace.is_lost ||
		(wait->end != UNWIND_END_ROOT && stack_table_add_marker(stacks, "[truncated]", &places[count++])) ||
		stack_table_add_stack(stacks, places, count, &trace.user);
	trace.route = ROUTE_COPIED;
	trace.end = wait->end;
	trace.cmdline = label_texts_add(&stacks->texts, (struct text_sort){ .pid = span->process->pid },
					span->polled->cmdline ?: "");
	return trace;
}

static void charge_wait(const struct runtime_wait *wait, void *context)
{
	const struct span *span = context;
	const struct accounts *accounts = span->polls->accounts;

	for (size_t i = 0; i < accounts->window_count; i++) {
		struct window_weights *weights = accounts->windows[i];
		uint64_t from_ns = MAX(span->from_ns, weights->start_ns), to_ns = MIN(span->to_ns, weights->end_ns);
		if (from_ns >= to_ns)
			continue;

		struct trace trace = trace_of(span, weights->stacks, wait);
		struct charge charge = {
			.kind = KIND_GOROUTINES,
			.origin = &span->polled->origin,
			.state = wait->is_runnable ? STATE_RUNNABLE : STATE_SLEEPING,
			.trace = &trace,
			.stacks = 1,
			.cause.socket = wait->socket,
			.waits = wait->new_waits,
		};
		if (span->polls->resolver->options->objects)
			charge.cause.object = label_texts_add(
				&weights->stacks->texts, (struct text_sort){ span->process->pid, REASON_NETWORK, true },
				wait->object);

		/* A second at a time, so that the timeline is even however seldom the polls come. */
		for (uint64_t next_ns; from_ns < to_ns; from_ns = next_ns, charge.waits = charge.stacks = 0) {
			next_ns = MIN(to_ns,
				      from_ns + NS_PER_SECOND - (from_ns + weights->wall_offset_ns) % NS_PER_SECOND);
			uint64_t weight = wait->tasks * (next_ns / NS_PER_US - from_ns / NS_PER_US);
			weights->figures[KIND_GOROUTINES].taken += weight;
			window_weights_charge(weights, &charge, from_ns, weight);
		}
	}
}

/* Time after a cut must wait until the window that begins there is open. */
static uint64_t end_of_open_windows(struct accounts *accounts)
{
	const volatile struct controls *controls = accounts->controls;

	if (!accounts->window_count)
		accounts_window(accounts, controls->start_ns, 0);

	uint64_t start_ns = accounts->windows[accounts->window_count - 1]->start_ns;
	uint64_t next_ns = controls->next_cut & ~UINT64_C(1), last_ns = controls->last_cut_ns;
	return last_ns > start_ns ? last_ns : next_ns > start_ns ? next_ns : FOREVER;
}

static void charge_until_now(const struct polls *polls, const struct process *process)
{
	struct polled *polled = table_find(&polls->processes, &process->pid);
	if (!polled || !polls->accounts->controls->start_ns)
		return;

	/* That a process has ended is known for sure only later, but its tasks end with its main thread. */
	uint64_t until_ns = MIN(clock_monotonic_ns(), MIN(process->until_ns, process->leader_exit_ns ?: FOREVER));
	struct span span = { polls, process, polled, MAX(polled->charged_until_ns, process->from_ns),
			     MIN(until_ns, end_of_open_windows(polls->accounts)) };
	if (span.from_ns < span.to_ns && runtimes_visit_waits(polls->resolver->runtimes, process, charge_wait, &span))
		polled->charged_until_ns = span.to_ns;
}

static void read_cmdline(const struct polls *polls, const struct process *process)
{
	struct polled *polled = table_find(&polls->processes, &process->pid);
	char bytes[MAX_CMDLINE_BYTES + 1];
	if (!polled || polled->serial == process->serial || !process_is_alive(process))
		return;

	polled->serial = process->serial;
	ssize_t size = cmdline_read(polls->resolver->io, process->pid, process->pid, bytes, sizeof(bytes));
	/* The table may have changed meanwhile. */
	polled = table_find(&polls->processes, &process->pid);
	if (polled && size > 0)
		free(TAKE_OR(polled->cmdline, strdup(details_cmdline(bytes, size, size > MAX_CMDLINE_BYTES).text)));
}

static bool is_polled(const struct polls *polls, const struct process *process)
{
	return runtimes_visit_waits(polls->resolver->runtimes, process, NULL, NULL);
}

void polls_charge(struct polls *polls, const struct process *process)
{
	if (!is_polled(polls, process))
		return;
	if (polls->resolver->options->cmdline)
		read_cmdline(polls, process);
	resolver_catch_up(polls->resolver);
	charge_until_now(polls, process);
}

static void charge_process(struct process *process, void *polls)
{
	if (is_polled(polls, process))
		charge_until_now(polls, process);
}

static bool forget_if_ended(const void *pid, void *polled, void *processes)
{
	const struct process *process = processes_find(processes, *(const uint32_t *)pid, clock_monotonic_ns());

	if (process && process_is_alive(process))
		return false;
	free(((struct polled *)polled)->cmdline);
	return true;
}

void polls_end_window(struct polls *polls, struct metadata *metadata)
{
	if (!polls->processes.count)
		return;

	processes_visit(polls->resolver->processes, charge_process, polls);
	table_remove_if(&polls->processes, forget_if_ended, polls->resolver->processes);
	if (metadata && polls->accounts->windows[0]->figures[KIND_GOROUTINES].taken)
		metadata->kinds[KIND_GOROUTINES] =
			(struct kind_metadata){ .is_on = true, .unit = unit_name(kind_info(KIND_GOROUTINES)->unit) };
}
