#include "runtime/hotspot/facts.h"

#include <string.h>

#include "runtime/cache.h"
#include "runtime/hotspot/ahead.h"
#include "runtime/hotspot/job.h"
#include "runtime/hotspot/methods.h"

#define STUB_PREFIX "Stub:"
/* What one sample may cost. */
#define MAX_REQUESTS 1024
#define MAX_NAMES 2048
#define MAX_SITES (1 << 18)
#define MAX_LATE_NOTES 64
#define SLOW_PATH_BYTES 1024

struct request {
	struct hotspot_frame frame;
	/* The job's own: the answer to a request for a blob, and part of one for names. */
	struct hotspot_blob *blob;
	size_t first_name;
	size_t name_count;
};

struct requests {
	struct hotspot_job job;
	bool with_lines;
	ARRAY(struct request) list;
	ARRAY(struct hotspot_name) names;
};

/* The context of a key. */
struct naming {
	const struct hotspot_frame *frame;
	const struct hotspot_name *names;
	size_t count;
};

static void release_requests(struct hotspot_job *job)
{
	struct requests *requests = (struct requests *)job;

	ARRAY_FOREACH(request, requests->list)
		cache_entry_drop(request->blob);
	free(requests->list.items);
	free(requests->names.items);
}

static struct requests *requests_new(int (*run)(struct hotspot_job *job, struct target_reader *memory))
{
	struct requests *requests = malloc(sizeof(*requests));

	if (requests)
		*requests =
			(struct requests){ .job = { .run = run, .release = release_requests, .keeps_pages = true } };
	return requests;
}

/* NULL if it is there already, or there is no room. */
static struct request *add_request(struct requests *requests, const struct hotspot_frame *frame)
{
	ARRAY_FOREACH(request, requests->list)
		if (request->frame.note.start == frame->note.start && request->frame.place == frame->place)
			return NULL;
	if (requests->list.count == MAX_REQUESTS || ARRAY_PUSH(requests->list, (struct request){ .frame = *frame }))
		return NULL;
	return &requests->list.items[requests->list.count - 1];
}

static struct runtime_key key_of_blob(const struct hotspot_note *note)
{
	return (struct runtime_key){ { note->start, note->stamp, note->size, KEY_OF_BLOB } };
}

static struct hotspot_blob *recall_blob(const struct runtime_instance *instance, const struct hotspot_note *note)
{
	struct runtime_key key = key_of_blob(note);
	return runtime_recall(instance, &key);
}

static int read_blobs(struct hotspot_job *job, struct target_reader *memory)
{
	size_t sites = 0;

	ARRAY_FOREACH(request, ((struct requests *)job)->list) {
		request->blob = sites < MAX_SITES ? hotspot_blob_read(memory, &job->vm, &request->frame.note) : NULL;
		sites += request->blob ? request->blob->site_count : 0;
	}
	return 0;
}

static void learn_blobs(const struct runtime_instance *instance)
{
	const struct hotspot_jvm *jvm = jvm_of(instance);
	CLEANUP(hotspot_job_free) struct requests *requests = requests_new(read_blobs);

	ARRAY_FOREACH(note, jvm->stack.notes) {
		CLEANUP(cache_entry_drop) struct hotspot_blob *known = recall_blob(instance, note);
		if (requests && !known && hotspot_is_code(&jvm->vm.process, note->address))
			add_request(requests, &(struct hotspot_frame){ .note = *note });
	}
	if (hotspot_job_run(instance, &requests))
		return;
	ARRAY_FOREACH(request, requests->list) {
		struct runtime_key key = key_of_blob(&request->frame.note);
		if (request->blob)
			runtime_remember(instance, &key, request->blob);
	}
}

static struct hotspot_blob *find_blob(struct hotspot_walk *walk, const struct hotspot_note *note)
{
	const struct runtime_instance *instance = ((struct noted_walk *)walk)->instance;
	struct hotspot_blob *blob = recall_blob(instance, note);

	if (blob || TAKE_OR(jvm_of(instance)->stack.has_read_blobs, true))
		return blob;
	learn_blobs(instance);
	return recall_blob(instance, note);
}

/* For a method that BPF could not read. This also brings its pages in, for the samples to come. */
static bool note_archived_method(const struct runtime_instance *instance, uint64_t address, struct hotspot_note *ret)
{
	struct hotspot_jvm *jvm = jvm_of(instance);

	return hotspot_is_archived(&jvm->vm.process, address) && jvm->stack.late_notes++ < MAX_LATE_NOTES &&
	       hotspot_note_method(instance->memory, &jvm->vm.process, address, ret) &&
	       !ARRAY_PUSH(jvm->stack.notes, *ret);
}

static bool find_note(struct hotspot_walk *walk, uint64_t address, bool is_method, struct hotspot_note *ret)
{
	if (hotspot_is_code(&walk->vm->process, address) == is_method)
		return false;

	ARRAY_FOREACH(note, jvm_of(((struct noted_walk *)walk)->instance)->stack.notes) {
		if (note->address == address) {
			*ret = *note;
			return true;
		}
	}
	return is_method && note_archived_method(((struct noted_walk *)walk)->instance, address, ret);
}

static bool is_native_code(struct hotspot_walk *walk, uint64_t address)
{
	const struct unwind_input *input = ((struct noted_walk *)walk)->input;
	return input && input->find_code(address, input->context).kind == UNWIND_CODE_FILE;
}

static uint32_t count_pushed(struct hotspot_walk *walk, const struct hotspot_note *note)
{
	const struct runtime_instance *instance = ((struct noted_walk *)walk)->instance;
	struct runtime_key key = { { note->address, note->stamp, note->size, KEY_OF_PUSHED } };
	CLEANUP(cache_entry_drop) uint32_t *pushed = runtime_recall(instance, &key);
	if (pushed)
		return *pushed;

	CLEANUP(cache_entry_drop) struct hotspot_blob *blob = recall_blob(instance, note);
	if (!blob || blob->kind != HOTSPOT_BLOB_METHOD || !(pushed = cache_entry_new(sizeof(*pushed))))
		return 0;

	uint8_t bytes[SLOW_PATH_BYTES];
	size_t size = MIN(blob->end - note->address, sizeof(bytes));
	if (!target_read(instance->memory, note->address, bytes, size))
		return 0;
	*pushed = hotspot_count_pushed(walk->cursor->machine, (struct code){ bytes, 0, size, note->address }, blob);
	runtime_remember(instance, &key, pushed);
	return *pushed;
}

struct noted_walk hotspot_walk_of(struct runtime_instance *instance, const struct cursor *cursor,
				  const struct unwind_input *input)
{
	return (struct noted_walk){
		{ .vm = &jvm_of(instance)->vm,
		  .cursor = cursor,
		  .find_note = find_note,
		  .find_blob = find_blob,
		  .is_native_code = is_native_code,
		  .count_pushed = count_pushed },
		instance,
		input,
	};
}

static bool is_same_method(struct target_reader *memory, const struct hotspot_vm *vm, const struct hotspot_note *note)
{
	struct hotspot_note now;

	target_forget(memory);
	return hotspot_note_method(memory, &vm->process, note->address, &now) && memcmp(&now, note, sizeof(now)) == 0;
}

/* The identity is checked last: if it still holds, nothing that was read before had been freed. */
static void answer(struct requests *requests, struct target_reader *memory, struct request *request)
{
	const struct hotspot_vm *vm = &requests->job.vm;
	const struct hotspot_frame *frame = &request->frame;
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES] = { { frame->note.address, frame->place } };

	size_t count = request->blob ? hotspot_read_scopes(memory, vm, request->blob, frame->place, scopes) : 1;
	if (!count || ARRAY_RESERVE(requests->names, count))
		return;

	request->first_name = requests->names.count;
	for (size_t i = 0; i < count; i++)
		if (!hotspot_read_name(memory, vm, scopes[i], requests->with_lines,
				       &requests->names.items[requests->names.count++]))
			return;
	if (request->blob ? hotspot_blob_is_live(memory, vm, &frame->note, request->blob->method)
			  : is_same_method(memory, vm, &frame->note))
		request->name_count = count;
}

static int read_names(struct hotspot_job *job, struct target_reader *memory)
{
	struct requests *requests = (struct requests *)job;

	ARRAY_FOREACH(request, requests->list)
		if (requests->names.count < MAX_NAMES)
			answer(requests, memory, request);
	return 0;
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
	const struct naming *naming = context;
	const struct hotspot_frame *frame = naming->frame;
	CLEANUP(cache_entry_drop)
	struct hotspot_blob *stub = frame->kind == HOTSPOT_FRAME_STUB ? recall_blob(instance, &frame->note) : NULL;

	if (stub || frame->kind == HOTSPOT_FRAME_INTERPRETER)
		name_stub(stub ? stub->name : "interpreter", namer);
	for (size_t i = 0; i < naming->count; i++)
		runtime_namer_add(namer, naming->names[i].function, naming->names[i].file, naming->names[i].line);
}

static int add_names(struct runtime_stack *stack, struct runtime_instance *instance, const struct unwind_frame *native,
		     struct naming naming)
{
	const struct hotspot_frame *frame = naming.frame;
	bool has_place = frame->kind == HOTSPOT_FRAME_COMPILED || instance->options->lines;
	struct runtime_key key = { { frame->kind } };

	if (frame->kind != HOTSPOT_FRAME_INTERPRETER)
		key = (struct runtime_key){ { frame->kind, frame->note.start, frame->note.stamp,
					      has_place ? frame->place : 0 } };
	return runtime_stack_add_key(stack, instance, native, &key, &naming);
}

static void ask_for_names(struct runtime_instance *instance, struct requests *requests,
			  const struct hotspot_frame *frame)
{
	bool is_compiled = frame->kind == HOTSPOT_FRAME_COMPILED;
	CLEANUP(cache_entry_drop) struct hotspot_blob *blob = is_compiled ? recall_blob(instance, &frame->note) : NULL;
	CLEANUP(cache_entry_drop) struct hotspot_blob *copy = blob ? cache_entry_new(sizeof(*copy)) : NULL;

	struct request *request = copy || !is_compiled ? add_request(requests, frame) : NULL;
	if (request && copy) {
		*copy = *blob;
		copy->site_count = 0;
		request->blob = TAKE(copy);
	}
}

void hotspot_learn_names(struct runtime_instance *instance)
{
	CLEANUP(hotspot_job_free) struct requests *requests = requests_new(read_names);
	CLEANUP(runtime_stack_release) struct runtime_stack named = { 0 };
	if (!requests)
		return;

	ARRAY_FOREACH(frame, jvm_of(instance)->stack.frames)
		if (hotspot_frame_is_method(&frame->java) &&
		    add_names(&named, instance, NULL, (struct naming){ .frame = &frame->java }) == -ENOENT)
			ask_for_names(instance, requests, &frame->java);

	requests->with_lines = instance->options->lines;
	if (!requests->list.count || hotspot_job_run(instance, &requests))
		return;
	ARRAY_FOREACH(request, requests->list)
		if (request->name_count)
			add_names(&named, instance, NULL,
				  (struct naming){ &request->frame, requests->names.items + request->first_name,
						   request->name_count });
}

int hotspot_add_frame(struct runtime_stack *stack, struct runtime_instance *instance, const struct stepped_frame *frame)
{
	enum hotspot_frame_kind kind = frame->java.kind;
	if (kind == HOTSPOT_FRAME_CALL_STUB || kind == HOTSPOT_FRAME_TRAMPOLINE)
		return 0;

	int err = kind == HOTSPOT_FRAME_MISSING
			  ? -ENOENT
			  : add_names(stack, instance, frame->native, (struct naming){ .frame = &frame->java });
	if (err != -ENOENT)
		return err;

	bool is_marked = stack->frames.count && stack->frames.items[stack->frames.count - 1].marker;
	return (is_marked ? 0 : runtime_stack_add_missing(stack, instance)) ?: hotspot_frame_is_method(&frame->java);
}
