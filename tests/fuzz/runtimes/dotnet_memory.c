/* The input is a .NET process's memory, and also an assembly, a stack, a function's unwind data and its instructions.
 */
#include <string.h>

#include "runtime/dotnet/method.h"
#include "runtime/dotnet/step.h"
#include "wrapped_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct wrapped_memory memory = wrapped_memory_of(data, size);
	char name[DOTNET_NAME_BYTES];
	uint64_t range;
	if (size < 4)
		return 0;

	struct dotnet_runtime runtime = { { .has_module_slot = data[0] & 1, .has_start_pointers = data[0] & 2 },
					  data[1] };
	struct dotnet_function function = dotnet_find_function(&memory.reader, &runtime, data[2], &range);
	if (data[2] < function.start || data[2] >= function.end)
		abort();
	memory.reads_left = WRAPPED_READS;
	dotnet_method_name(&memory.reader, &runtime.version, function.method, name);
	memory.reads_left = WRAPPED_READS;
	if (dotnet_metadata_name(&memory.reader, (struct dotnet_image){ 0, data[0] & 1 }, data[2], data[3], name) &&
	    strlen(name) >= sizeof(name))
		abort();

	struct unwind_stack stack = { 0, data, size };
	struct unwind_registers registers = { 0 };
	struct unwind_caller caller;
	struct cursor cursor;
	registers.values[machine_x86_64.fp] = data[1];
	cursor_init(&cursor, &machine_x86_64, &registers, &stack);
	memcpy(function.unwind, data, MIN(size, sizeof(function.unwind)));
	dotnet_step(&cursor, &function, (struct code){ data + size / 2, 0, size - size / 2, function.start + data[3] },
		    &caller);
	return 0;
}
