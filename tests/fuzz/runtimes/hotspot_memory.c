/* The input is a JVM's memory, and also its stack and its instructions. The layout is drawn from it too, since a
 * process can make its tables say anything. */
#include <string.h>

#include "runtime/cache.h"
#include "runtime/hotspot/ahead.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/objects.h"
#include "runtime/hotspot/walk.h"
#include "wrapped_memory.h"

#define CODE_START 0x100
#define CODE_BYTES 0x10000
#define INTERPRETER_BYTES 0x400
#define MAX_STEPS 4
#define NAME_BYTES 16

struct memory {
	struct wrapped_memory input;
	struct hotspot_walk walk;
};

static struct memory *memory_of(struct hotspot_walk *walk)
{
	return (struct memory *)((char *)walk - offsetof(struct memory, walk));
}

static bool find_note(struct hotspot_walk *walk, uint64_t address, bool is_method, struct hotspot_note *ret)
{
	return (is_method ? hotspot_note_method : hotspot_note_code)(&memory_of(walk)->input.reader, &walk->vm->process,
								     address, ret);
}

static struct hotspot_blob *find_blob(struct hotspot_walk *walk, const struct hotspot_note *note)
{
	return hotspot_blob_read(&memory_of(walk)->input.reader, walk->vm, note);
}

static uint32_t count_pushed(struct hotspot_walk *walk, const struct hotspot_note *note)
{
	return hotspot_count_pushed(walk->cursor->machine, walk->code, &(struct hotspot_blob){ .code = note->start });
}

static void draw_vm(struct memory *memory, const struct machine *machine, struct hotspot_vm *vm)
{
	for (size_t field = 0; field < JVM_FIELD_COUNT; field++) {
		uint8_t byte = memory->input.bytes[field % memory->input.size];
		vm->layout.at[field] = byte;
		vm->layout.bytes[field] = (const uint8_t[]){ 4, 8, 2, 0 }[byte % 4];
	}
	vm->layout.version =
		HOTSPOT_FIRST_VERSION + memory->input.bytes[0] % (HOTSPOT_LAST_VERSION - HOTSPOT_FIRST_VERSION + 1);
	if (!hotspot_vm_read(&memory->input.reader, machine, NULL, vm))
		return;

	/* Few inputs pass that, and the rest should be tried too. */
	vm->process.code_start = CODE_START;
	vm->process.code_bytes = CODE_BYTES;
	vm->process.interpreter_start = vm->process.segment_shift = 0;
	vm->process.interpreter_bytes = INTERPRETER_BYTES;
	vm->process.blob_compile_id = vm->layout.at[JVM_NMETHOD_COMPILE_ID];
	memory->input.reads_left = WRAPPED_READS / 4;
	hotspot_objects_prepare(&memory->input.reader, vm);
}

static void name_frame(struct memory *memory, const struct hotspot_frame *frame)
{
	const struct hotspot_vm *vm = memory->walk.vm;
	struct hotspot_scope scopes[HOTSPOT_MAX_SCOPES];
	struct hotspot_name name;
	struct hotspot_blob blob = { .scopes = frame->note.start, .metadata = frame->note.stamp };

	size_t count =
		hotspot_read_scopes(&memory->input.reader, vm, &blob, frame->place ?: memory->input.bytes[0], scopes);
	struct hotspot_scope scope =
		count ? scopes[count - 1] : (struct hotspot_scope){ frame->note.address, frame->place };
	if (hotspot_read_name(&memory->input.reader, vm, scope, true, &name) &&
	    (strlen(name.function) >= sizeof(name.function) || strlen(name.file) >= sizeof(name.file)))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unwind_registers registers = { 0 };
	struct hotspot_vm vm = { 0 };
	struct cursor cursor;
	char name[NAME_BYTES];
	if (!size)
		return 0;

	const struct machine *machine = data[size - 1] & 1 ? &machine_arm64 : &machine_x86_64;
	struct memory memory = { wrapped_memory_of(data, size),
				 { &vm, &cursor, .find_note = find_note, .find_blob = find_blob,
				   .count_pushed = count_pushed } };
	if (size % UINT8_MAX == 0)
		hotspot_layout_read(&memory.input.reader, (struct hotspot_tables){ 0, sizeof(uint64_t) }, NULL,
				    &vm.layout);
	memory.input.reads_left = WRAPPED_READS / 4;
	draw_vm(&memory, machine, &vm);
	memory.input.reads_left = WRAPPED_READS;
	hotspot_read_thread_name(&memory.input.reader, &vm, size, name, sizeof(name));
	hotspot_note_thread(&memory.input.reader, &vm.process, size, true, &(struct hotspot_record){ 0 });

	struct unwind_stack stack = { CODE_START, data, size };
	memcpy(&registers, data + size / 2, MIN(size - size / 2, sizeof(registers)));
	struct hotspot_position at = { vm.process.code_start + registers.pc % CODE_BYTES, stack.start,
				       stack.start + data[size / 2] };
	registers.values[machine->sp] = at.sp;
	registers.values[machine->fp] = at.fp;
	cursor_init(&cursor, machine, &registers, &stack);
	memory.walk.code = (struct code){ data + size / 2, 0, size - size / 2, at.pc };

	for (int step = 0; step < MAX_STEPS && hotspot_is_code(&vm.process, at.pc); step++) {
		struct hotspot_frame frame;
		uint64_t floor = at.sp + (step > 0);

		memory.input.reads_left = WRAPPED_READS;
		bool has_caller = hotspot_step(&memory.walk, at, step > 0, &frame, &at);

		name_frame(&memory, &frame);
		if (!has_caller)
			break;
		if (at.sp < floor)
			abort();
	}
	return 0;
}
