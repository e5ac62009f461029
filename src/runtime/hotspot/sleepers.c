#include "runtime/hotspot/sleepers.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/hotspot/job.h"

#define MAX_NOTES 2048
#define MAX_KEPT_NOTES 8192

struct noting {
	struct hotspot_job job;
	uint64_t call_stub_fp;
	struct hotspot_record head;
	/* Each has only its address at first, and keeps a start of 0 if it cannot be made. */
	ARRAY(struct hotspot_note) notes;
};

static void release(struct hotspot_job *job)
{
	free(((struct noting *)job)->notes.items);
}

static int make_notes(struct hotspot_job *job, struct target_reader *memory)
{
	struct noting *noting = (struct noting *)job;
	const struct hotspot_process *process = &job->vm.process;

	ARRAY_FOREACH(note, noting->notes)
		if (!(hotspot_is_code(process, note->address) ? hotspot_note_code : hotspot_note_method)(
			    memory, process, note->address, note))
			note->start = 0;
	hotspot_note_thread(memory, process, noting->call_stub_fp, true, &noting->head);
	return 0;
}

static int want_note(struct hotspot_jvm *jvm, struct noting *noting, struct table *seen, uint64_t address)
{
	const struct hotspot_note *kept = table_find(&jvm->sleepers_notes, &address);
	bool is_new = false;

	if (seen->count == MAX_NOTES || !table_insert(seen, &address, &is_new) || !is_new)
		return 0;
	if (!kept)
		return ARRAY_PUSH(noting->notes, (struct hotspot_note){ .address = address });
	return kept->start ? ARRAY_PUSH(jvm->stack.notes, *kept) : 0;
}

/* As walker.bpf.h does. */
static int scan(struct hotspot_jvm *jvm, struct noting *noting, const struct unwind_stack *copy)
{
	const struct hotspot_process *process = &jvm->vm.process;
	CLEANUP(table_release) struct table seen = TABLE_OF(uint64_t, bool);
	__u64 words[HOTSPOT_WORDS_BELOW + 1] = { 0 };
	const __u64 *frame = words + HOTSPOT_WORDS_BELOW - HOTSPOT_RETURN_SLOT;
	int err = 0;

	for (size_t at = 0; !err && at + sizeof(*words) <= copy->size; at += sizeof(*words)) {
		memmove(words, words + 1, HOTSPOT_WORDS_BELOW * sizeof(*words));
		memcpy(words + HOTSPOT_WORDS_BELOW, (const uint8_t *)copy->bytes + at, sizeof(*words));

		uint64_t word = frame[HOTSPOT_RETURN_SLOT] & machine_of_host()->address_mask;
		if (!hotspot_is_code(process, word))
			continue;
		if (hotspot_may_be_interpreted(frame, copy->start + at))
			err = want_note(jvm, noting, &seen, frame[HOTSPOT_METHOD_SLOT]);
		if (word == process->code_start + process->call_stub_return)
			noting->call_stub_fp = frame[0];
		else if (!err && !hotspot_is_interpreter(process, word))
			err = want_note(jvm, noting, &seen, word);
	}
	return err;
}

bool hotspot_note_sleeper(struct runtime_instance *instance, const struct unwind_stack *copy, uint64_t since_ns)
{
	struct hotspot_jvm *jvm = jvm_of(instance);
	CLEANUP(hotspot_job_free) struct noting *noting = malloc(sizeof(*noting));
	if (!noting)
		return false;

	if (since_ns > jvm->sleepers_ns || jvm->sleepers_notes.count > MAX_KEPT_NOTES) {
		table_release(&jvm->sleepers_notes);
		jvm->sleepers_ns = clock_monotonic_ns();
	}
	*noting = (struct noting){ .job = { .run = make_notes, .release = release } };
	if (scan(jvm, noting, copy) || hotspot_job_run(instance, &noting))
		return false;

	jvm->stack.head = noting->head;
	ARRAY_FOREACH(note, noting->notes) {
		struct hotspot_note *kept = table_insert(&jvm->sleepers_notes, &note->address, NULL);
		if (kept)
			*kept = *note;
		if (note->start && ARRAY_PUSH(jvm->stack.notes, *note))
			return false;
	}
	return true;
}
