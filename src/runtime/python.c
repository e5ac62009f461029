#include "runtime/python.h"

#include <string.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/text.h"
#include "runtime/python_file.h"
#include "runtime/python_names.h"
#include "runtime/python_reader.h"
#include "runtime/python_snapshot.h"

#define MAX_FILES 8192
#define MAX_REPORTS 256
#define FIRST_SNAPSHOT_NS (100 * NS_PER_MS)
#define MAX_SNAPSHOT_INTERVAL_NS (10 * NS_PER_SECOND)

struct interpreter {
	struct python_file file; /* with the process's addresses */
	uint64_t published_ns;
	struct python_threads threads;

	const struct process *process;
	uint64_t found_ns;
	uint64_t next_snapshot_ns;
	struct python_snapshot *snapshot;
};

struct sleeper_job {
	pid_t tid;
	struct python_process python;
	uint64_t thread_pointer;
	struct python_threads threads;
	size_t record_bytes;
	uint64_t record[PYTHON_MAX_STACK_BYTES / sizeof(uint64_t)];
};

struct pythons {
	const struct runtimes_options *options;
	struct table files;        /* module ID to struct python_file *, NULL for a file that is no interpreter */
	struct table interpreters; /* by process serial */
	struct intern reports;
	struct python_names names;

	/* Of the last stack. */
	struct python_source source;
	struct splice splice;
	struct sleeper_job *sleeper;
};

int pythons_new(const struct runtimes_options *options, struct pythons **ret)
{
	struct pythons *pythons = calloc(1, sizeof(*pythons));
	if (!pythons)
		return -ENOMEM;

	pythons->options = options;
	pythons->files = TABLE_OF(uint64_t, struct python_file *);
	pythons->interpreters = TABLE_OF(uint64_t, struct interpreter);
	pythons->names = python_names_of(options->io, options->lines);
	*ret = pythons;
	return 0;
}

static void interpreter_release(struct interpreter *interpreter)
{
	free(interpreter->threads.threads.items);
	python_snapshot_free(interpreter->snapshot);
}

static void forget_files(struct pythons *pythons)
{
	TABLE_FOREACH(struct python_file *, file, &pythons->files)
		free(*file);
	table_release(&pythons->files);
}

void pythons_free(struct pythons *pythons)
{
	if (!pythons)
		return;

	TABLE_FOREACH(struct interpreter, interpreter, &pythons->interpreters)
		interpreter_release(interpreter);
	table_release(&pythons->interpreters);
	pythons_shed(pythons);
	intern_release(&pythons->reports);
	free(pythons);
}

void pythons_shed(struct pythons *pythons)
{
	forget_files(pythons);
	python_names_release(&pythons->names);
	python_splice_release(&pythons->splice);
	free(TAKE(pythons->sleeper));
}

/* Ever more seldom, so that a short run gets one and a long run pays little. */
static void take_snapshot(struct pythons *pythons, struct interpreter *interpreter, uint64_t now_ns)
{
	struct python_snapshot *snapshot = NULL;
	if (process_is_alive(interpreter->process))
		snapshot = python_snapshot_take(pythons->options->io, interpreter->process, &interpreter->file.process);
	if (snapshot)
		python_snapshot_free(TAKE_OR(interpreter->snapshot, snapshot));

	uint64_t age_ns = now_ns - interpreter->found_ns;
	interpreter->next_snapshot_ns = now_ns + MIN(age_ns / 2, MAX_SNAPSHOT_INTERVAL_NS);
}

uint64_t pythons_tick(struct pythons *pythons)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t next_ns = UINT64_MAX;
	if (!pythons->options->snapshots)
		return next_ns;

	TABLE_FOREACH(struct interpreter, interpreter, &pythons->interpreters) {
		if (interpreter->next_snapshot_ns <= now_ns)
			take_snapshot(pythons, interpreter, now_ns);
		next_ns = MIN(next_ns, interpreter->next_snapshot_ns);
	}
	return next_ns - now_ns;
}

void pythons_forget(struct pythons *pythons, const struct process *process)
{
	struct interpreter *interpreter = table_find(&pythons->interpreters, &process->serial);
	if (!interpreter)
		return;

	interpreter_release(interpreter);
	table_remove(&pythons->interpreters, &process->serial);
}

static void report_once(struct pythons *pythons, const char *path, const struct problem *problem)
{
	struct problem report;
	problem_set(&report, 0, "%s: %s, so its stacks have native frames only", path, problem->text);
	text_make_printable(report.text);

	size_t count = intern_count(&pythons->reports);
	if (count < MAX_REPORTS && intern_string(&pythons->reports, report.text) &&
	    intern_count(&pythons->reports) > count)
		pythons->options->note(report.text, pythons->options->context);
}

/* NULL unless the mapped file is an interpreter that can be read. */
static const struct python_file *find_file(struct pythons *pythons, const struct mapping *mapping,
					   struct object *object)
{
	struct python_file **known = table_find(&pythons->files, &mapping->module_id);
	if (known)
		return *known;

	if (pythons->files.count >= MAX_FILES)
		forget_files(pythons);
	CLEANUP(free) struct python_file *file = malloc(sizeof(*file));
	known = file ? table_insert(&pythons->files, &mapping->module_id, NULL) : NULL;
	if (!known)
		return NULL;

	struct problem problem;
	int err = python_file_read(object, &problem, file);
	if (err == -ENOTSUP && !object_failure(object))
		report_once(pythons, mapping->path, &problem);
	if (!err)
		*known = TAKE(file);
	return *known;
}

static void publish(struct pythons *pythons, const struct process *process, struct interpreter *interpreter)
{
	if (process_is_alive(process))
		pythons->options->publish(process->pid, &interpreter->file.process, pythons->options->context);
	interpreter->published_ns = clock_monotonic_ns();
}

static struct interpreter *add_interpreter(struct pythons *pythons, const struct process *process,
					   const struct mapping *mapping, struct object *object)
{
	const struct python_file *file = find_file(pythons, mapping, object);
	uint64_t into_mapping = file ? file->evaluator.offset - mapping->offset : UINT64_MAX;
	if (into_mapping >= mapping->end - mapping->start)
		return NULL;

	struct interpreter *interpreter = table_insert(&pythons->interpreters, &process->serial, NULL);
	if (!interpreter)
		return NULL;

	uint64_t bias = mapping->start + into_mapping - file->evaluator.address;
	interpreter->process = process;
	interpreter->found_ns = clock_monotonic_ns();
	interpreter->next_snapshot_ns = interpreter->found_ns + FIRST_SNAPSHOT_NS;
	interpreter->file = *file;
	interpreter->file.process.runtime += bias;
	interpreter->file.process.code_type += bias;
	interpreter->file.evaluator.address += bias;
	interpreter->file.cold_evaluator.address += bias;
	publish(pythons, process, interpreter);
	return interpreter;
}

void pythons_see_mapping(struct pythons *pythons, struct process *process, struct mapping *mapping)
{
	const char *name = text_base_name(mapping->path);
	bool is_open_program = mapping->module_id && mapping->is_program;
	if (!is_open_program && !text_starts_with(name, "python") && !text_starts_with(name, "libpython"))
		return;

	struct object *object = pythons->options->open(process, mapping, pythons->options->context);
	if (object)
		add_interpreter(pythons, process, mapping, object);
}

/* An interpreter under any other name is found when a stack first runs through it. */
static struct interpreter *find_interpreter(struct pythons *pythons, const struct runtime_sample *sample)
{
	struct interpreter *interpreter = table_find(&pythons->interpreters, &sample->process->serial);
	const struct object *last = NULL;

	for (size_t i = 0; i < sample->native->count && !interpreter; i++) {
		const struct unwind_code *code = &sample->native->frames[i].code;
		if (code->object && code->object != last)
			interpreter = add_interpreter(pythons, sample->process, code->mapping, code->object);
		last = code->object;
	}
	return interpreter;
}

static int run_sleeper_job(void *data)
{
	struct sleeper_job *job = data;
	job->record_bytes = python_read_stack(job->tid, &job->python, job->thread_pointer, &job->threads, job->record);
	return 0;
}

static void free_sleeper_job(void *data)
{
	free(((struct sleeper_job *)data)->threads.threads.items);
	free(data);
}

static struct python_record read_sleeper(struct pythons *pythons, const struct runtime_sample *sample,
					 struct interpreter *interpreter)
{
	struct sleeper_job *job = TAKE(pythons->sleeper) ?: malloc(sizeof(*job));
	if (!job)
		return (struct python_record){ .end = PYTHON_END_NO_FRAMES };

	job->tid = (pid_t)sample->sleeper_tid;
	job->python = interpreter->file.process;
	job->thread_pointer = sample->thread_pointer;
	job->threads = TAKE_OR(interpreter->threads, (struct python_threads){ 0 });
	if (target_io_run(pythons->options->io,
			  &(struct target_job){ sample->process->pid, 0, run_sleeper_job, free_sleeper_job, job }))
		return (struct python_record){ .end = PYTHON_END_NO_FRAMES };

	interpreter->threads = job->threads;
	pythons->sleeper = job;
	return python_record_of(job->record, job->record_bytes);
}

static bool is_within(const struct object_symbol *function, uint64_t address)
{
	return address - function->address < function->size;
}

/* Returns how many of the frames are the evaluator's, or -ENOMEM. */
static int describe_native(struct splice *splice, const struct python_file *file, const struct unwind_result *native)
{
	int evaluators = 0;
	splice->native.count = 0;
	splice->native_is_whole = native->end == UNWIND_END_ROOT;
	if (ARRAY_RESERVE(splice->native, native->count))
		return -ENOMEM;

	for (const struct unwind_frame *frame = native->frames; frame < native->frames + native->count; frame++) {
		bool is_evaluator =
			is_within(&file->evaluator, frame->address) || is_within(&file->cold_evaluator, frame->address);
		splice->native.items[splice->native.count++] =
			(struct splice_native){ frame->sp, frame->cfa, is_evaluator };
		evaluators += is_evaluator;
	}
	return evaluators;
}

/* With -X perf, each call of the evaluator comes from a stub that only repeats the function's name. */
static void drop_noise(struct pythons *pythons, const struct unwind_result *native)
{
	struct splice *splice = &pythons->splice;
	bool follows_python = false;
	size_t kept = 0;

	ARRAY_FOREACH(frame, splice->result) {
		bool is_stub = frame->type == SPLICE_NATIVE && follows_python &&
			       native->frames[frame->native_index].code.kind == UNWIND_CODE_JIT;
		follows_python = frame->type == SPLICE_PYTHON;
		if (!is_stub && !(follows_python && python_names_is_hidden(&pythons->source.record, frame->python)))
			splice->result.items[kept++] = *frame;
	}
	splice->result.count = kept;
}

int pythons_see_stack(struct pythons *pythons, const struct runtime_sample *sample, struct runtime_stack *ret)
{
	*ret = (struct runtime_stack){ 0 };
	struct interpreter *interpreter = find_interpreter(pythons, sample);
	if (!interpreter)
		return 0;

	int evaluators = describe_native(&pythons->splice, &interpreter->file, sample->native);
	if (evaluators < 0)
		return evaluators;

	struct python_record record = { .end = PYTHON_END_NO_FRAMES };
	if (sample->record_bytes)
		record = python_record_of(sample->record, sample->record_bytes);
	else if (sample->sleeper_tid && (evaluators || !pythons->splice.native_is_whole))
		record = read_sleeper(pythons, sample, interpreter);
	if (evaluators && record.end != PYTHON_END_ROOT) {
		struct python_record earlier = python_snapshot_find(interpreter->snapshot, sample->thread_pointer,
								    sample->wait_start_ns, sample->time_ns);
		record = earlier.end == PYTHON_END_ROOT ? earlier : record;
	}

	/* BPF keeps only so many processes in mind. */
	if (evaluators && record.end == PYTHON_END_NO_FRAMES && sample->time_ns > interpreter->published_ns)
		publish(pythons, sample->process, interpreter);
	if (!evaluators && !record.items.size)
		return 0;

	const struct python_file *file = &interpreter->file;
	pythons->source = (struct python_source){ sample->process, file->version, file->process, record };
	int err = python_splice(&pythons->splice, file->process.layout.style, record);
	if (err)
		return err;

	drop_noise(pythons, sample->native);
	ret->frames = pythons->splice.result.items;
	ret->count = pythons->splice.result.count;
	ret->is_truncated = record.end == PYTHON_END_TOO_DEEP || record.end == PYTHON_END_UNREADABLE;
	return 0;
}

void pythons_name(struct pythons *pythons, const struct splice_frame *frame, struct runtime_name *ret)
{
	python_names_get(&pythons->names, &pythons->source, frame->python, ret);
}
