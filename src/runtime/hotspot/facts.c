#include "runtime/hotspot/facts.h"

#include <string.h>

#include "runtime/cache.h"
#include "runtime/hotspot/methods.h"

#define STUB_PREFIX "Stub:"

/* Reads go straight to the process, not through pages that were read earlier: the last read must show that what the
 * others read was still there. */
struct job {
	pid_t tid;
	struct hotspot_vm vm;
	struct hotspot_frame frame;
	bool with_lines;
	struct hotspot_blob *blob;
	ARRAY(struct hotspot_name) names;
};

static void job_free(void *data)
{
	struct job *job = data;

	cache_entry_drop(job->blob);
	free(job->names.items);
	free(job);
}

DEFINE_CLEANUP(struct job *, job_free)

/* NULL if it failed. The job gets a copy of the blob, without its sites. */
static struct job *run_job(const struct runtime_instance *instance, int (*run)(void *data),
			   const struct hotspot_frame *frame, const struct hotspot_blob *blob)
{
	const struct process *process = instance->process;
	CLEANUP(job_free) struct job *job = process_is_alive(process) ? malloc(sizeof(*job)) : NULL;
	if (!job)
		return NULL;

	*job = (struct job){
		.tid = (pid_t)(process->leader_exit_ns ? process->tid : process->pid),
		.vm = ((const struct hotspot_jvm *)instance->state)->vm,
		.frame = *frame,
		.with_lines = instance->options->lines,
		.blob = blob ? cache_entry_new(sizeof(*blob)) : NULL,
	};
	if (job->blob)
		*job->blob = *blob;
	else if (blob)
		return NULL;

	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = process->pid, .run = run, .abandon = job_free, .data = job });
	if (err == -ETIMEDOUT)
		job = NULL;
	return err ? NULL : TAKE(job);
}

static int read_blob(void *data)
{
	struct job *job = data;
	struct direct_reader memory = direct_reader_of(job->tid);

	job->blob = hotspot_blob_read(&memory.reader, &job->vm, &job->frame.note);
	return job->blob ? 0 : -ENOENT;
}

static struct hotspot_blob *get_blob(const struct runtime_instance *instance, const struct hotspot_note *note)
{
	struct runtime_key key = { { note->start, note->stamp, note->size, KEY_OF_BLOB } };
	struct hotspot_blob *blob = runtime_recall(instance, &key);
	if (blob)
		return blob;

	CLEANUP(job_free)
	struct job *job = run_job(instance, read_blob, &(struct hotspot_frame){ .note = *note }, NULL);
	if (!job)
		return NULL;
	runtime_remember(instance, &key, job->blob);
	return TAKE(job->blob);
}

static struct hotspot_blob *find_blob(struct hotspot_walk *walk, const struct hotspot_note *note)
{
	return get_blob(((struct noted_walk *)walk)->instance, note);
}

static bool find_note(struct hotspot_walk *walk, uint64_t address, bool is_method, struct hotspot_note *ret)
{
	const struct noted_walk *noted = (struct noted_walk *)walk;
	const struct hotspot_process *process = &walk->vm->process;

	if (hotspot_is_code(process, address) == is_method)
		return false;
	if (!noted->notes)
		return is_method ? hotspot_note_method(noted->instance->memory, process, address, ret)
				 : hotspot_note_code(noted->instance->memory, process, address, ret);

	for (const struct hotspot_note *note = noted->notes; note < noted->notes + noted->note_count; note++) {
		if (note->address == address) {
			*ret = *note;
			return true;
		}
	}
	return false;
}

static bool is_native_code(struct hotspot_walk *walk, uint64_t address)
{
	const struct unwind_input *input = ((struct noted_walk *)walk)->input;
	return input && input->find_code(address, input->context).kind == UNWIND_CODE_FILE;
}

struct noted_walk hotspot_walk_of(struct runtime_instance *instance, struct reader record, const struct cursor *cursor)
{
	const struct hotspot_jvm *jvm = instance->state;
	struct noted_walk noted = {
		{ .vm = &jvm->vm,
		  .cursor = cursor,
		  .find_note = find_note,
		  .find_blob = find_blob,
		  .is_native_code = is_native_code },
		.instance = instance,
	};

	if (record.size && reader_bytes(&record, sizeof(struct hotspot_record))) {
		noted.note_count = reader_left(&record) / sizeof(*noted.notes);
		noted.notes = (const void *)(record.bytes + record.position);
	}
	return noted;
}

static bool is_same_method(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_note *note)
{
	struct hotspot_note now;
	return hotspot_note_method(memory, &vm->process, note->address, &now) && memcmp(&now, note, sizeof(now)) == 0;
}

static int read_names(void *data)
{
	struct job *job = data;
	struct direct_reader direct = direct_reader_of(job->tid);
	struct target_reader *memory = &direct.reader;
	const struct hotspot_note *note = &job->frame.note;
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES] = { { note->address, job->frame.place } };

	size_t count = job->blob ? hotspot_read_scopes(memory, &job->vm, job->blob, job->frame.place, scopes) : 1;
	if (!count || ARRAY_RESERVE(job->names, count))
		return -ENOENT;
	for (size_t i = 0; i < count; i++)
		if (!hotspot_read_name(memory, &job->vm, scopes[i], job->with_lines,
				       &job->names.items[job->names.count++]))
			return -ENOENT;

	bool is_same = job->blob ? hotspot_blob_is_live(memory, &job->vm, note, job->blob->method)
				 : is_same_method(memory, &job->vm, note);
	return is_same ? 0 : -ENOENT;
}

static void name_stub(const char *name, struct runtime_namer *namer)
{
	char text[sizeof(STUB_PREFIX) + HOTSPOT_BLOB_NAME_BYTES];

	snprintf(text, sizeof(text), STUB_PREFIX "%s", name);
	runtime_namer_add(namer, text, NULL, 0);
}

void hotspot_name_frame(struct runtime_instance *instance, UNUSED const struct runtime_key *key, const void *context,
			struct runtime_namer *namer)
{
	const struct hotspot_frame *frame = context;
	bool has_blob = frame->kind == HOTSPOT_FRAME_COMPILED || frame->kind == HOTSPOT_FRAME_STUB;
	CLEANUP(cache_entry_drop) struct hotspot_blob *blob = has_blob ? get_blob(instance, &frame->note) : NULL;

	if (has_blob && !blob)
		return;
	if (frame->kind == HOTSPOT_FRAME_INTERPRETER) {
		name_stub("interpreter", namer);
	} else if (blob && !hotspot_blob_has_method(blob)) {
		name_stub(blob->name, namer);
	} else {
		CLEANUP(job_free) struct job *job = run_job(instance, read_names, frame, blob);
		for (size_t i = 0; job && i < job->names.count; i++)
			runtime_namer_add(namer, job->names.items[i].function, job->names.items[i].file,
					  job->names.items[i].line);
	}
}

static struct runtime_key key_of(const struct hotspot_frame *frame, bool with_lines)
{
	const struct hotspot_note *note = &frame->note;
	bool is_interpreted = frame->kind == HOTSPOT_FRAME_INTERPRETED;

	if (frame->kind == HOTSPOT_FRAME_INTERPRETER)
		return (struct runtime_key){ { frame->kind } };
	return (struct runtime_key){ { frame->kind, note->start, note->stamp,
				       is_interpreted && !with_lines ? 0 : frame->place } };
}

int hotspot_add_frame(struct runtime_stack *stack, struct runtime_instance *instance, const struct stepped_frame *frame)
{
	struct runtime_key key = key_of(&frame->java, instance->options->lines);
	if (frame->java.kind == HOTSPOT_FRAME_CALL_STUB || frame->java.kind == HOTSPOT_FRAME_TRAMPOLINE)
		return 0;

	int err = frame->java.kind == HOTSPOT_FRAME_MISSING
			  ? -ENOENT
			  : runtime_stack_add_key(stack, instance, frame->native, &key, &frame->java);
	if (err != -ENOENT)
		return err;

	bool is_marked = stack->frames.count && stack->frames.items[stack->frames.count - 1].marker;
	return is_marked ? 0 : runtime_stack_add_missing(stack, instance);
}
