#include "resolve/early_unwind.h"

#include <string.h>

struct search {
	const struct modules *modules;
	const struct process *process;
	uint64_t time_ns;
	bool has_missed;
};

struct unwind_registers unwind_registers_of(const struct stack_record *record)
{
	struct unwind_registers registers = { .pc = record->registers[REGISTER_IP] };

#ifdef __aarch64__
	memcpy(registers.values, record->registers, sizeof(registers.values));
#else
	/* Where struct pt_regs has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15. */
	static const uint8_t words[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };
	for (size_t i = 0; i < LENGTH(words); i++)
		registers.values[i] = record->registers[words[i]];
#endif
	return registers;
}

static struct unwind_code find_open_code(uint64_t address, void *context)
{
	struct search *search = context;
	const struct mapping *mapping = process_find_mapping(search->process, address, search->time_ns);
	const struct module *module = mapping ? modules_opened(search->modules, mapping) : NULL;

	if (module && module->object)
		return (struct unwind_code){ UNWIND_CODE_FILE, module->object,
					     address - mapping->start + mapping->offset, mapping };
	search->has_missed = true;
	return (struct unwind_code){ .kind = UNWIND_CODE_NONE };
}

struct early_unwind *early_unwind_make(const struct resolver *resolver, const struct stack_view *view,
				       const struct unwind_stack *stack, struct unwind_result *scratch)
{
	const struct stack_record *record = view->record;
	const struct process *process = processes_find(resolver->processes, record->origin.pid, record->time_ns);

	if (!process || record->other_stack_count || process_needs_maps(process, record->time_ns, FOREVER) ||
	    runtimes_need_process(resolver->runtimes, process))
		return NULL;

	struct search search = { resolver->namers.modules, process, record->time_ns, false };
	struct unwind_registers registers = unwind_registers_of(record);
	const struct unwind_input input = {
		.find_code = find_open_code,
		.context = &search,
		.registers = &registers,
		.stack = *stack,
		.chain = view->chain,
		.chain_count = record->chain_frames,
	};
	unwind_copy(&input, scratch);
	if (objects_take_miss() || search.has_missed || scratch->end != UNWIND_END_ROOT || scratch->wanted_address)
		return NULL;

	struct early_unwind *early = malloc(sizeof(*early) + scratch->count * sizeof(*early->frames));
	if (!early)
		return NULL;
	*early = (struct early_unwind){ process, process_code_changed_ns(process), scratch->count };
	memcpy(early->frames, scratch->frames, scratch->count * sizeof(*early->frames));
	return early;
}

size_t early_unwind_bytes(const struct early_unwind *early)
{
	return early ? sizeof(*early) + early->count * sizeof(*early->frames) : 0;
}

bool early_unwind_use(const struct early_unwind *early, const struct resolver *resolver, const struct process *process,
		      struct unwind_result *ret)
{
	if (!early || early->process != process || early->code_changed_ns != process_code_changed_ns(process) ||
	    runtimes_need_process(resolver->runtimes, process))
		return false;

	memset(ret, 0, offsetof(struct unwind_result, frames));
	ret->end = UNWIND_END_ROOT;
	ret->count = early->count;
	memcpy(ret->frames, early->frames, early->count * sizeof(*early->frames));
	return true;
}
