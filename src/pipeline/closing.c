#include "pipeline/closing.h"

#include "base/clock.h"
#include "pipeline/naming.h"
#include "pipeline/sleeper_jobs.h"

/* How long after its cut a window waits for slow processes. Each later state still gets a little time of its own, for
 * the sake of the other processes. With four states that wait, a window is less than two seconds late. */
#define PATIENCE_NS (1100 * NS_PER_MS)
#define LAST_PATIENCE_NS (5 * NS_PER_SECOND)
#define STATE_PATIENCE_NS (250 * NS_PER_MS)
/* Waits that are too brief to be counted can still add up. */
#define LONGEST_STATE_NS (10 * NS_PER_SECOND)

static void enter(struct closer *closer, enum closing_state state)
{
	closer->state = state;
	closer->last_job_serial = lanes_serial(closer->queue->lanes);
	closer->state_start_ns = clock_monotonic_ns();
	closer->state_spent_ns = closer->turn->spent_ns;
}

bool closing_begin(struct closer *closer, const struct close_request *request)
{
	struct record_queue *queue = closer->queue;
	struct accounts *accounts = queue->accounts;
	const struct map_dump *dump = &request->dump;

	closer->dump_buffer = record_buffer_adopt(queue, dump->records);
	if (!closer->dump_buffer)
		return false;
	closer->request = *request;

	accounts_window(accounts, dump->end_ns, !dump->slot);
	closer->weights = accounts->windows[0];
	closer->weights->end_ns = accounts->windows[1]->start_ns = dump->end_ns;

	MAP_DUMP_FOREACH(record, dump)
	{
		if (record->flags & STACK_COUNTED)
			record_queue_add(queue, closer->dump_buffer, record);
	}
	closer->awaited_records = queue->added;
	enter(closer, CLOSING_RECORDS);
	return true;
}

/* A stack read from outside is right only if its thread has not run since the listing. One that has run has sent its
 * own, so it is enough to have seen every such record up to now. Failing that, the kernel is asked again. */
static void take_in_resumes(struct closer *closer)
{
	struct tally tally = { .unreported_resumes = UINT64_MAX };

	bool is_up_to_date =
		closer->take_in_all(closer->context) && !programs_read_tally(closer->queue->resolver->programs, &tally);
	closer->has_seen_all_resumes = is_up_to_date && tally.unreported_resumes == closer->unreported_resumes;
	closer->unreported_resumes = tally.unreported_resumes;

	closer->queue->sealed = closer->weights;
	closer->awaited_records = closer->queue->added;
}

static void ask_which_sleepers_are_unmoved(const struct closer *closer)
{
	CLEANUP(free) struct unmoved_thread *unmoved = NULL;
	size_t count = 0;

	programs_list_unmoved(closer->queue->resolver->programs, &unmoved, &count);
	sleepers_keep_only(closer->queue->accounts, unmoved, count);
}

static void charge_the_rest(struct closer *closer)
{
	struct resolver *resolver = closer->queue->resolver;
	struct accounts *accounts = closer->queue->accounts;

	if (!closer->has_seen_all_resumes)
		ask_which_sleepers_are_unmoved(closer);
	sleepers_charge(accounts, &closer->request.dump);
	polls_end_window(closer->polls, closer->request.metadata);
	live_blocks_charge(&accounts->live_blocks, closer->weights);
	live_blocks_carry_over(&accounts->live_blocks, resolver->processes, resolver->programs, closer->weights,
			       accounts->windows[1]);
	resolver_end_window(resolver, closer->request.dump.end_ns);
	accounts_take_oldest(accounts);
	closer->queue->sealed = NULL;
}

/* Only time that our own work has cost counts, so that a busy machine makes a window late and not worse. */
static bool has_waited_enough(const struct closer *closer)
{
	uint64_t now_ns = clock_monotonic_ns(), spent_ns = closer->turn->spent_ns;
	uint64_t in_all_ns = MIN(now_ns - closer->request.dump.end_ns, spent_ns - closer->request.spent_ns);
	uint64_t in_state_ns = MIN(now_ns - closer->state_start_ns, spent_ns - closer->state_spent_ns);

	return (in_all_ns >= (closer->is_unhurried ? LAST_PATIENCE_NS : PATIENCE_NS) &&
		in_state_ns >= STATE_PATIENCE_NS) ||
	       now_ns - closer->state_start_ns >= LONGEST_STATE_NS;
}

static bool is_waiting(const struct closer *closer)
{
	return closer->open_jobs || closer->queue->charged < closer->awaited_records;
}

static bool is_state_done(struct closer *closer)
{
	record_queue_charge(closer->queue);
	if (is_waiting(closer) && closer->state != CLOSING_EXPORT && has_waited_enough(closer)) {
		lanes_give_up_until(closer->queue->lanes, closer->last_job_serial);
		record_queue_charge(closer->queue);
	}
	return !is_waiting(closer);
}

bool closing_advance(struct closer *closer)
{
	struct close_request *request = &closer->request;

	while (closer->state != CLOSING_NONE && is_state_done(closer)) {
		switch (closer->state) {
		case CLOSING_RECORDS:
			sleeper_jobs_start(closer->queue, &request->dump, closer->dump_buffer, &closer->open_jobs);
			break;
		case CLOSING_SLEEPERS:
			take_in_resumes(closer);
			break;
		case CLOSING_RESUMES:
			charge_the_rest(closer);
			if (request->metadata)
				naming_start_all(closer->queue->lanes, closer->weights->stacks, &closer->open_jobs);
			break;
		case CLOSING_NAMES:
			lanes_lift_bars(closer->queue->lanes);
			window_exporter_start(closer->exporter, TAKE(closer->weights), &request->dump,
					      TAKE(request->metadata), &closer->open_jobs);
			break;
		default:
			record_buffer_unref(TAKE(closer->dump_buffer));
			closer->state = CLOSING_NONE;
			return true;
		}
		enter(closer, closer->state + 1);
	}
	return false;
}
