#include "runtime/hotspot/vm.h"

#include <string.h>

#include "base/text.h"
#include "runtime/hotspot/objects.h"

#define MAX_CODELETS 1024
#define MAX_BYTES_TO_LINK 1024
#define MAX_SEGMENT_SHIFT 16
#define MAX_INTERPRETER_BYTES (16 << 20)
#define ENTRY_DESCRIPTION "method entry point"
#define BITS_PER_COUNT 16

/* push %rbp; mov %rsp,%rbp */
#define X86_LINK "\x55\x48\x8b\xec"
/* add x29, sp, #any */
#define ARM64_LINK 0x910003fd
#define ARM64_LINK_MASK 0xffc003ff

struct heap {
	uint64_t start;
	uint64_t end;
	uint64_t segment_map;
};

/* The second thread is started from Java. */
bool hotspot_vm_has_started(struct target_reader *memory, const struct hotspot_layout *layout)
{
	return hotspot_get(memory, layout, 0, JVM_THREAD_COUNT) > 1;
}

static int compare_heaps(const void *a, const void *b)
{
	const struct heap *left = a, *right = b;
	return (left->start > right->start) - (left->start < right->start);
}

static bool read_heaps(struct target_reader *memory, const struct hotspot_layout *layout, struct hotspot_process *ret)
{
	uint64_t list = hotspot_get(memory, layout, 0, JVM_HEAPS);
	uint64_t items = list ? hotspot_get(memory, layout, list, JVM_LIST_ITEMS) : layout->at[JVM_ONLY_HEAP];
	size_t count = list ? hotspot_get(memory, layout, list, JVM_LIST_LENGTH) : 1;
	struct heap heaps[HOTSPOT_MAX_HEAPS];
	if (!count || count > LENGTH(heaps))
		return false;

	for (size_t i = 0; i < count; i++) {
		uint64_t heap = target_read_word(memory, items + i * sizeof(uint64_t));
		uint64_t space = heap + layout->at[JVM_HEAP_MEMORY];
		heaps[i] = (struct heap){
			hotspot_get(memory, layout, space, JVM_SPACE_START),
			hotspot_get(memory, layout, space, JVM_SPACE_END),
			hotspot_get(memory, layout, heap + layout->at[JVM_HEAP_SEGMENT_MAP], JVM_SPACE_START),
		};
		ret->segment_shift = hotspot_get(memory, layout, heap, JVM_HEAP_SEGMENT_SHIFT);
	}
	qsort(heaps, count, sizeof(*heaps), compare_heaps);

	uint64_t bytes = heaps[count - 1].end - heaps[0].start;
	ret->code_start = heaps[0].start;
	ret->code_bytes = bytes;
	for (size_t i = 0; i < HOTSPOT_MAX_HEAPS; i++) {
		ret->heap_starts[i] = i < count ? heaps[i].start - ret->code_start : bytes;
		ret->segment_maps[i] = i < count ? heaps[i].segment_map : 0;
	}
	return ret->code_start && bytes <= UINT32_MAX && ret->segment_shift <= MAX_SEGMENT_SHIFT;
}

/* How far into the codelet its frame is linked, or else its size. */
static uint32_t find_link(struct target_reader *memory, const struct machine *machine, uint64_t codelet, uint32_t size)
{
	uint8_t bytes[MAX_BYTES_TO_LINK];
	struct reader code = hotspot_read_some(memory, codelet, bytes, MIN(size, sizeof(bytes)));

	if (!machine->has_link_register) {
		const uint8_t *link = memmem(bytes, code.size, X86_LINK, strlen(X86_LINK));
		return link ? link - bytes + strlen(X86_LINK) : size;
	}
	while (!code.failed)
		if ((reader_unsigned(&code, sizeof(uint32_t)) & ARM64_LINK_MASK) == ARM64_LINK)
			return code.position;
	return size;
}

static bool read_interpreter(struct target_reader *memory, const struct machine *machine, struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_process *process = &vm->process;
	uint64_t queue = hotspot_get(memory, layout, 0, JVM_INTERPRETER);
	uint64_t codelet = hotspot_get(memory, layout, queue, JVM_QUEUE_START);

	process->interpreter_start = codelet - process->code_start;
	process->interpreter_bytes = hotspot_get(memory, layout, queue, JVM_QUEUE_END);
	if (!hotspot_is_code(process, codelet) || process->interpreter_bytes > MAX_INTERPRETER_BYTES)
		return false;

	for (size_t i = 0; i < MAX_CODELETS && hotspot_is_interpreter(process, codelet); i++) {
		uint32_t size = hotspot_get(memory, layout, codelet, JVM_CODELET_SIZE);
		uint32_t start = codelet - process->code_start;
		char text[sizeof(ENTRY_DESCRIPTION)];
		if (!size)
			break;

		target_read_text(memory, hotspot_get(memory, layout, codelet, JVM_CODELET_DESCRIPTION), text,
				 sizeof(text));
		if (strcmp(text, ENTRY_DESCRIPTION) == 0 && vm->entry_count < LENGTH(vm->entries))
			vm->entries[vm->entry_count++] =
				(struct hotspot_entry){ start, start + find_link(memory, machine, codelet, size),
							start + size };
		codelet += size;
	}
	return vm->entry_count;
}

/* False if an offset is too large for its place. */
static bool copy_offsets(const struct hotspot_layout *layout, struct hotspot_process *process)
{
	const struct {
		uint8_t *to;
		enum hotspot_field field;
	} small[] = {
		{ &process->block_bytes, JVM_BLOCK_BYTES },         { &process->method_body, JVM_METHOD_BODY },
		{ &process->body_bytes, JVM_BODY_BYTES },           { &process->body_pool, JVM_BODY_POOL },
		{ &process->body_name_index, JVM_BODY_NAME_INDEX }, { &process->body_code_size, JVM_BODY_CODE_SIZE },
		{ &process->pool_bytes, JVM_POOL_BYTES },           { &process->pool_class, JVM_POOL_CLASS },
		{ &process->class_name, JVM_CLASS_NAME },           { &process->monitor_object, JVM_MONITOR_OBJECT },
	};

	for (size_t i = 0; i < LENGTH(small); i++) {
		if (layout->at[small[i].field] > UINT8_MAX)
			return false;
		*small[i].to = layout->at[small[i].field];
	}
	process->blob_compile_id = layout->at[JVM_NMETHOD_COMPILE_ID];
	process->blob_frame_size = layout->at[JVM_BLOB_FRAME_SIZE];
	process->thread_stack_base = layout->at[JVM_THREAD_STACK_BASE];
	process->thread_monitor = layout->at[JVM_THREAD_MONITOR];
	process->thread_object = layout->at[JVM_THREAD_OBJECT];
	process->thread_os_thread = layout->at[JVM_THREAD_OS_THREAD];
	process->os_thread_id = layout->at[JVM_OS_THREAD_ID];
	/* The count comes first, unless a length of 16 bits does. */
	if (!layout->at[JVM_SYMBOL_LENGTH] && layout->bytes[JVM_SYMBOL_LENGTH] == sizeof(uint16_t))
		process->symbol_count_bit = BITS_PER_COUNT;
	return layout->bytes[JVM_BLOB_FRAME_SIZE] == sizeof(uint32_t);
}

static void find_archive(struct target_reader *memory, const struct hotspot_layout *layout,
			 struct hotspot_process *process)
{
	uint64_t start = hotspot_get(memory, layout, 0, JVM_ARCHIVE_START);
	uint64_t first = roundup(start, 1 << HOTSPOT_ARCHIVE_SHIFT) >> HOTSPOT_ARCHIVE_SHIFT;
	uint64_t end = hotspot_get(memory, layout, 0, JVM_ARCHIVE_END) >> HOTSPOT_ARCHIVE_SHIFT;

	if (first && first < end && end <= UINT32_MAX) {
		process->archive_start = first;
		process->archive_size = end - first;
	}
}

int hotspot_vm_read(struct target_reader *memory, const struct machine *machine, struct problem *problem,
		    struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	struct hotspot_process *process = &vm->process;

	if (layout->version < HOTSPOT_FIRST_VERSION || layout->version > HOTSPOT_LAST_VERSION)
		return problem_set(problem, -ENOTSUP, "Java %d is not one of %d to %d", layout->version,
				   HOTSPOT_FIRST_VERSION, HOTSPOT_LAST_VERSION);

	*vm = (struct hotspot_vm){ .layout = *layout };
	uint64_t call_stub_return = hotspot_get(memory, layout, 0, JVM_CALL_STUB_RETURN);
	if (!copy_offsets(layout, process) || !read_heaps(memory, layout, process) ||
	    !read_interpreter(memory, machine, vm) || !hotspot_is_code(process, call_stub_return))
		return problem_set(problem, -ENOTSUP, "this build of Java %d keeps its code in an unknown way",
				   layout->version);

	process->call_stub_return = call_stub_return - process->code_start;
	find_archive(memory, layout, process);
	hotspot_objects_prepare(memory, vm);
	return 0;
}
