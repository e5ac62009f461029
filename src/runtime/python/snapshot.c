#include "runtime/python/snapshot.h"

#include "base/clock.h"
#include "base/units.h"
#include "runtime/python/reader.h"

#define MAX_THREADS 256
#define MAX_BYTES (256 * KIB)

struct python_snapshot {
	pid_t tid;
	struct python_process python;
	uint64_t start_ns;
	uint64_t end_ns;
	struct python_threads index;

	/* Thread N of the index has the record that ends at record_ends[N]. */
	size_t count;
	uint32_t record_ends[MAX_THREADS];
	ARRAY(uint8_t) records;
};

void python_snapshot_free(struct python_snapshot *snapshot)
{
	if (!snapshot)
		return;

	free(snapshot->index.threads.items);
	free(snapshot->records.items);
	free(snapshot);
}

static void abandon(void *data)
{
	python_snapshot_free(data);
}

static int run_job(void *data)
{
	struct python_snapshot *snapshot = data;
	struct direct_reader memory = direct_reader_of(snapshot->tid);

	python_read_threads(&memory.reader, &snapshot->python, &snapshot->index);
	size_t threads = MIN(snapshot->index.threads.count, MAX_THREADS);
	while (threads > 1 && snapshot->count < threads && snapshot->records.count < MAX_BYTES &&
	       !ARRAY_RESERVE(snapshot->records, PYTHON_MAX_STACK_BYTES)) {
		snapshot->records.count += python_read_state(&memory.reader, &snapshot->python,
							     snapshot->index.threads.items[snapshot->count],
							     snapshot->records.items + snapshot->records.count);
		snapshot->record_ends[snapshot->count++] = snapshot->records.count;
	}
	return 0;
}

struct python_snapshot *python_snapshot_take(struct target_io *io, const struct process *process,
					     const struct python_process *python)
{
	struct python_snapshot *snapshot = malloc(sizeof(*snapshot));
	if (!snapshot)
		return NULL;

	/* The thread seen last may have ended. */
	*snapshot = (struct python_snapshot){ .tid = (pid_t)(process->leader_exit_ns ? process->tid : process->pid),
					      .python = *python,
					      .start_ns = clock_monotonic_ns() };
	if (target_io_run(io, &(struct target_job){
				      .pid = process->pid, .run = run_job, .abandon = abandon, .data = snapshot }))
		return NULL;

	snapshot->end_ns = clock_monotonic_ns();
	if (!snapshot->count)
		python_snapshot_free(TAKE(snapshot));
	return snapshot;
}

struct python_record python_snapshot_find(const struct python_snapshot *snapshot, uint64_t thread_pointer,
					  uint64_t wait_start_ns, uint64_t wait_end_ns)
{
	bool applies =
		snapshot && wait_start_ns && wait_start_ns < snapshot->start_ns && snapshot->end_ns < wait_end_ns;

	for (size_t i = 0; applies && i < snapshot->count; i++) {
		size_t start = i ? snapshot->record_ends[i - 1] : 0;
		struct python_record record =
			python_record_of(snapshot->records.items + start, snapshot->record_ends[i] - start);

		/* One that is not whole may have been read as it was being freed. */
		if (thread_pointer - snapshot->index.threads.items[i].id <= PYTHON_MAX_DESCRIPTOR_BYTES &&
		    record.end == PYTHON_END_ROOT)
			return record;
	}
	return (struct python_record){ .end = PYTHON_END_NO_FRAMES };
}
