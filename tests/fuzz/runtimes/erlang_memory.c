/* The input is the memory of a BEAM: a scheduler in it is walked, and the record's frames are named. It is then tried
 * as a record, and as code. */
#include "machine/references.h"
#include "runtime/erlang/leaf.h"
#include "runtime/erlang/record.h"
#include "runtime/erlang/version.h"
#include "runtime/script/access.h"
#include "wrapped_memory.h"

#define MAX_READS 1000
#define THREAD_POINTER 0x100000
#define SCHEDULER 0x200000
#define SLEEP 0x300000
#define MODULE_TABLES 0x400000

struct scheduler_memory {
	struct target_reader reader;
	struct wrapped_memory rest;
};

/* The words that make it a scheduler are given, or no input would get past them. */
static bool read_memory(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	static const uint64_t given[][2] = {
		{ THREAD_POINTER, SCHEDULER },
		{ SCHEDULER + ERLANG_SCHEDULER_THREAD, THREAD_POINTER },
		{ SCHEDULER + ERLANG_SCHEDULER_SLEEP, SLEEP },
		{ SLEEP, SCHEDULER },
		{ 0, 0 },
	};
	struct target_reader *rest = &((struct scheduler_memory *)reader)->rest.reader;

	for (size_t i = 0; size <= sizeof(uint64_t) && i < LENGTH(given); i++)
		if (address == given[i][0])
			return memcpy(ret, &given[i][1], size);
	if (!target_read(rest, address, ret, size))
		return false;
	if (address == SCHEDULER + ERLANG_SCHEDULER_TYPE && size == sizeof(uint32_t))
		*(uint32_t *)ret %= ERLANG_LAST_SCHEDULER_TYPE;
	if (address == MODULE_TABLES && size == sizeof(struct erlang_module_table))
		((struct erlang_module_table *)ret)->last_found = ((struct erlang_module_table *)ret)->ranges;
	return true;
}

static void use_record(const void *bytes, size_t size, bool is_arm64)
{
	CLEANUP(erlang_frames_release) struct erlang_frames found = { 0 };
	struct erlang_record record;

	erlang_record_read(bytes, size, &record);
	if (erlang_record_frames(&record, is_arm64, &found))
		abort();
	ARRAY_FOREACH(frame, found.frames) {
		struct script_frame texts;
		char name[ERLANG_NAME_BYTES];
		script_record_frame(&record.items, frame->handle, &texts);
		erlang_name_function(texts.owner, texts.name, frame->item.arity, name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint64_t output[RUNTIME_MAX_RECORD_BYTES / sizeof(uint64_t)];
	if (!size)
		return 0;

	bool is_arm64 = data[0] & 1;
	struct scheduler_memory memory = { { .read = read_memory }, wrapped_memory_of(data, size) };
	struct script_memory access = { &memory.reader, output };
	struct script_walk walk = { .settings.wants_lines = data[0] & 2,
				    .thread_pointer = THREAD_POINTER,
				    .context = (uintptr_t)&access };
	struct erlang_process *process = SCRIPT_OWN(struct erlang_process, walk.settings);
	unsigned release = ERLANG_FIRST_RELEASE + (data[0] >> 2) % (ERLANG_LAST_RELEASE - ERLANG_FIRST_RELEASE + 1);

	*process = (struct erlang_process){ erlang_layout_of(release, is_arm64), .module_tables = MODULE_TABLES };
	memory.rest.reads_left = MAX_READS;
	target_read(&memory.rest.reader, size / 2, &process->thread, sizeof(process->thread));

	size_t bytes = erlang_walk_sleeper(&walk, false);
	if (bytes > sizeof(output) || bytes % SCRIPT_ITEM_ALIGNMENT)
		abort();
	use_record(output, bytes, is_arm64);
	use_record(data + 1, size - 1, is_arm64);

	size_t code_bytes = MIN(size, ERLANG_LEAF_CODE_BYTES);
	(is_arm64 ? erlang_leaf_of_arm64 : erlang_leaf_of_x86)(data + size - code_bytes, code_bytes);
	references_find(is_arm64 ? &machine_arm64 : machine_of_host(),
			(struct code){ data + size - code_bytes, 0, code_bytes, 0 });
	return 0;
}
