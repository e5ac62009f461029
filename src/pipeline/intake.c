#include "pipeline/intake.h"

void intake_release(struct intake *intake)
{
	record_buffer_unref(TAKE(intake->buffer));
}

static void preload(const struct intake *intake, struct found_thread *threads, size_t count)
{
	/* A process whose main thread has exited can be read only through another, so the first two are tried. */
	for (size_t i = 0; i < count; i++) {
		polls_see(intake->jobs->polls, threads[i].pid, threads[i].cgroup_id, threads[i].process_name);
		if (i < 2 || threads[i].pid != threads[i - 2].pid)
			process_jobs_preload(intake->jobs, threads[i].pid, threads[i].tid);
	}
	free(threads);
}

static void preload_joiners(struct intake *intake)
{
	struct found_thread *threads = NULL;
	size_t count = 0;

	if (!intake->joined_ns)
		return;
	programs_find_threads(intake->targets->programs, intake->joined_ns, &threads, &count);
	intake->joined_ns = 0;
	preload(intake, threads, count);
}

static void take_record(struct intake *intake, const void *record)
{
	enum record_type type = *(const uint8_t *)record;
	const struct block_record *block = record;

	if (type == RECORD_STACK) {
		const struct origin *origin = &((const struct stack_record *)record)->origin;
		/* Looked up now, for the cgroup may be gone when the window ends. */
		cgroups_find(intake->targets->cgroups, origin->cgroup_id);
		if (origin->has_user_stack && origin->source != SOURCE_WAKER)
			polls_see(intake->jobs->polls, origin->pid, origin->cgroup_id, origin->process_name);
	}

	if (type == RECORD_CGROUP)
		target_set_note_cgroup(intake->targets, record);
	else if (type == RECORD_EVENT)
		accounts_note_event(intake->queue->accounts, record);
	else if (type == RECORD_JOINED)
		intake->joined_ns = ((const struct joined_record *)record)->time_ns;
	else if (type == RECORD_PROGRAM_STARTED)
		process_jobs_preload(intake->jobs, block->block.pid, block->tid);
	else
		record_queue_add(intake->queue, intake->buffer, record);
}

/* False if it must wait. */
static bool take_message(struct intake *intake, struct message *message)
{
	if (message->closes_window &&
	    (intake->closer->state != CLOSING_NONE || !closing_begin(intake->closer, &message->close)))
		return false;
	preload(intake, message->threads, message->thread_count);
	free(message);
	return true;
}

/* Returns whether the batch in hand is done. */
static bool finish_batch(struct intake *intake)
{
	while (intake->buffer && intake->position < intake->buffer->batch.bytes.count) {
		struct feed_item item = feed_batch_item(&intake->buffer->batch, intake->position);
		if (item.record)
			take_record(intake, item.record);
		else if (!take_message(intake, item.message))
			return false;
		intake->position = item.next;
	}
	record_buffer_unref(TAKE(intake->buffer));
	intake->position = 0;
	preload_joiners(intake);
	return true;
}

static bool take_batch(struct intake *intake)
{
	intake->buffer = record_buffer_new(intake->queue);
	if (!intake->buffer)
		return false;

	if (feed_take(intake->feed, &intake->buffer->batch)) {
		record_buffer_count(intake->buffer);
		/* The history may run ahead of the samples, but never behind. */
		resolver_catch_up(intake->jobs->resolver);
		process_jobs_refresh_allocators(intake->jobs);
	}
	return finish_batch(intake);
}

void intake_take(struct intake *intake)
{
	struct record_queue *queue = intake->queue;

	if (!finish_batch(intake))
		return;
	while (record_queue_is_full(queue) && feed_is_pressed(intake->feed) && record_queue_unblock(queue))
		record_queue_charge(queue);
	if (!record_queue_is_full(queue))
		take_batch(intake);
}

bool intake_take_all(struct intake *intake)
{
	return finish_batch(intake) && !feed_flush(intake->feed) && take_batch(intake);
}
