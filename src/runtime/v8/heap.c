#include "runtime/v8/heap.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/cache.h"
#include "runtime/v8/lines.h"

#define MAX_SLEEPER_READS 16384
#define MAX_PLACE_READS 4096
#define MAX_PLACES_AT_ONCE 64

/* After a first 200 ms, reading may take 0.5% of a core. Past that, frames lack their inlined functions and lines. */
#define READING_COST 200
#define READING_CREDIT_NS (200 * NS_PER_MS * READING_COST)

enum fact {
	FACT_PLACE,
	FACT_LINES,
};

struct line_starts {
	bool is_known;
	size_t count;
	uint32_t starts[];
};

struct job {
	int (*run)(struct job *job);
	uint32_t tid;
	uint64_t spent_ns;
	struct v8_code_layout code;
	pid_t pid;
	struct v8_reader reader;

	struct v8_script_item script;
	struct v8_lines lines;
	size_t count;
	struct v8_frame frames[];
};

static void job_free(void *data)
{
	struct job *job = data;
	if (!job)
		return;

	for (size_t i = 0; i < job->count; i++)
		cache_entry_drop(job->frames[i].place);
	free(job->lines.starts.items);
	free(job);
}
DEFINE_CLEANUP(struct job *, job_free)

static struct job *job_new(const struct runtime_instance *instance, uint32_t tid, size_t max_frames, size_t max_reads)
{
	const struct v8_process *v8 = instance->state;
	struct job *job = process_is_alive(instance->process)
				  ? calloc(1, sizeof(*job) + max_frames * sizeof(*job->frames))
				  : NULL;
	if (!job)
		return NULL;

	job->tid = tid;
	job->code = v8->file.code;
	job->pid = (pid_t)instance->process->pid;
	v8_reader_init(&job->reader, NULL, &v8->file.layout, max_reads);
	return job;
}

static int run_timed(void *data)
{
	struct job *job = data;
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	CLEANUP(free) struct paged_reader *memory = malloc(sizeof(*memory));
	if (!memory)
		return -ENOMEM;

	paged_reader_init(memory, job->pid);
	job->reader.memory = &memory->reader;
	int err = job->run(job);
	job->spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	return err;
}

/* If the worker gets stuck, it keeps the job. */
static int job_run(struct runtime_instance *instance, struct job **job, int (*run)(struct job *job))
{
	(*job)->run = run;
	int err = target_io_run(instance->options->io, &(struct target_job){ .pid = instance->process->pid,
									     .run = run_timed,
									     .abandon = job_free,
									     .data = *job });
	if (err == -ETIMEDOUT)
		*job = NULL;
	return err;
}

static int job_run_within_budget(struct runtime_instance *instance, struct job **job, int (*run)(struct job *job))
{
	struct v8_process *v8 = instance->state;
	uint64_t now_ns = clock_monotonic_ns();
	if (!*job || !rate_limit_allows(&v8->reading, now_ns, READING_CREDIT_NS))
		return -EAGAIN;

	int err = job_run(instance, job, run);
	if (*job)
		rate_limit_charge(&v8->reading, now_ns, (*job)->spent_ns * READING_COST);
	return err;
}

static struct v8_place *place_new(const struct v8_reader *reader, enum v8_code_kind kind)
{
	struct reader record = v8_reader_record(reader).items;
	struct v8_place *place = cache_entry_new(sizeof(*place) + record.size);
	if (!place)
		return NULL;

	*place = (struct v8_place){ kind, record.size };
	memcpy(place->record, record.bytes, record.size);
	return place;
}

static int read_sleeper(struct job *job)
{
	v8_reader_begin(&job->reader, job->tid);
	for (const struct v8_frame *frame = job->frames; frame < job->frames + job->count; frame++) {
		v8_reader_note_frame(&job->reader, frame->fp, frame->closure);
		v8_reader_note_code(&job->reader, frame->address.pc);
	}
	return 0;
}

struct v8_place *v8_heap_read_sleeper(struct runtime_instance *instance, uint32_t tid, const struct v8_frame *frames,
				      size_t count)
{
	CLEANUP(job_free) struct job *job = job_new(instance, tid, count, MAX_SLEEPER_READS);
	if (!job)
		return NULL;

	job->count = count;
	memcpy(job->frames, frames, count * sizeof(*frames));
	return job_run(instance, &job, read_sleeper) ? NULL : place_new(&job->reader, V8_CODE_OTHER);
}

static int read_places(struct job *job)
{
	for (struct v8_frame *frame = job->frames; frame < job->frames + job->count; frame++) {
		v8_reader_begin(&job->reader, job->tid);
		enum v8_code_kind kind = v8_code_read(&job->reader, &job->code, frame->address);
		frame->place = kind == V8_CODE_GONE ? NULL : place_new(&job->reader, kind);
	}
	return 0;
}

/* Other code may come to the same address with the same bytes there, so users check whose a place is. */
static struct runtime_key place_key(uint32_t tid, const struct v8_frame *frame)
{
	return (struct runtime_key){ { FACT_PLACE, (uint64_t)tid << 1 | frame->address.is_return, frame->address.pc,
				       frame->address.hash } };
}

static bool is_asked_for(const struct job *job, const struct v8_frame *frame)
{
	for (size_t i = 0; i < job->count; i++)
		if (job->frames[i].address.pc == frame->address.pc)
			return true;
	return false;
}

/* Returns how many are not cached. */
static size_t recall_places(struct runtime_instance *instance, uint32_t tid, struct v8_frame *frames, size_t count)
{
	size_t lacking = 0;

	for (struct v8_frame *frame = frames; frame < frames + count; frame++) {
		if (frame->place || !frame->address.hash)
			continue;

		struct runtime_key key = place_key(tid, frame);
		frame->place = runtime_recall(instance, &key);
		lacking += !frame->place;
	}
	return lacking;
}

void v8_heap_find_places(struct runtime_instance *instance, uint32_t tid, struct v8_frame *frames, size_t count)
{
	size_t lacking = MIN(recall_places(instance, tid, frames, count), MAX_PLACES_AT_ONCE);
	CLEANUP(job_free) struct job *job = lacking ? job_new(instance, tid, lacking, MAX_PLACE_READS) : NULL;

	for (const struct v8_frame *frame = frames; job && job->count < lacking && frame < frames + count; frame++)
		if (!frame->place && frame->address.hash && !is_asked_for(job, frame))
			job->frames[job->count++] = *frame;
	if (job_run_within_budget(instance, &job, read_places))
		return;

	for (const struct v8_frame *frame = job->frames; frame < job->frames + job->count; frame++) {
		struct runtime_key key = place_key(tid, frame);
		if (frame->place)
			runtime_remember(instance, &key, frame->place);
	}
	recall_places(instance, tid, frames, count);
}

static int read_lines(struct job *job)
{
	return v8_lines_read(&job->reader, &job->script, &job->lines);
}

static struct line_starts *load_lines(struct runtime_instance *instance, const struct v8_script_item *script)
{
	CLEANUP(job_free) struct job *job = job_new(instance, 0, 0, V8_LINES_MAX_READS);
	if (!job)
		return NULL;

	job->script = *script;
	int err = job_run_within_budget(instance, &job, read_lines);
	if (err && err != -ENOTSUP)
		return NULL;

	size_t count = err ? 0 : job->lines.starts.count;
	struct line_starts *lines = cache_entry_new(sizeof(*lines) + count * sizeof(*lines->starts));
	if (!lines)
		return NULL;

	*lines = (struct line_starts){ !err, count };
	if (count)
		memcpy(lines->starts, job->lines.starts.items, count * sizeof(*lines->starts));
	return lines;
}

int v8_heap_find_line(struct runtime_instance *instance, const struct v8_record *record,
		      const struct v8_script_item *script, int32_t position)
{
	int64_t line = 1 + (int64_t)script->first_line;

	if (position > 0) {
		struct runtime_key key = { { FACT_LINES, record->tid, script->id,
					     v8_record_text_hash(record, script->name) } };
		CLEANUP(cache_entry_drop) struct line_starts *lines = runtime_recall(instance, &key);
		if (!lines) {
			lines = load_lines(instance, script);
			if (!lines)
				return -EAGAIN;
			runtime_remember(instance, &key, lines);
		}
		line = lines->is_known ? line + (int64_t)v8_lines_find(lines->starts, lines->count, position) : 0;
	}
	return position >= 0 && line > 0 && line <= INT32_MAX ? (int)line : 0;
}
