#include "helper/rules/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "base/units.h"
#include "helper/dwarf/image.h"
#include "helper/elf/sections.h"

#define MAX_DEBUG_FRAME_BYTES (16 * MIB)
#define BRANCH_BYTES 3
#define SECTION_NAMES "\0.shstrtab\0.debug_frame\0.eh_frame_hdr\0.eh_frame"
#define MAX_FRAME_SECTIONS 2

/* An ELF file in memory with only the sections that libdw should see. */
struct frame_file {
	Elf64_Ehdr header;
	Elf64_Shdr none, names, frames[MAX_FRAME_SECTIONS];
	char name_bytes[sizeof(SECTION_NAMES)];
	uint8_t frame_bytes[];
};

static void begin_frame_file(struct frame_file *file, const GElf_Ehdr *original)
{
	file->header = (Elf64_Ehdr){
		.e_type = ET_DYN,
		.e_machine = original->e_machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct frame_file, none),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2,
		.e_shstrndx = 1,
	};
	file->names = (Elf64_Shdr){
		.sh_name = 1,
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct frame_file, name_bytes),
		.sh_size = sizeof(SECTION_NAMES),
	};
	memcpy(file->header.e_ident, original->e_ident, EI_NIDENT);
	memcpy(file->name_bytes, SECTION_NAMES, sizeof(SECTION_NAMES));
}

/* Its bytes are the first of frame_bytes. Returns its number. */
static size_t add_section(struct frame_file *file, const char *name, uint64_t address, size_t size)
{
	file->frames[file->header.e_shnum - 2] = (Elf64_Shdr){
		.sh_name = (char *)memmem(file->name_bytes, sizeof(SECTION_NAMES), name, strlen(name) + 1) -
			   file->name_bytes,
		.sh_type = SHT_PROGBITS,
		.sh_addr = address,
		.sh_offset = offsetof(struct frame_file, frame_bytes),
		.sh_size = size,
	};
	return file->header.e_shnum++;
}

static bool borrow_data(Elf *into, size_t number, const struct section *from)
{
	Elf_Data *own = elf_rawdata(elf_getscn(into, number), NULL), *real = elf_rawdata(from->handle, NULL);

	if (!own || !real || !real->d_buf)
		return false;
	own->d_buf = real->d_buf;
	own->d_size = real->d_size;
	return true;
}

/* libdw uses the linker's search table only if that section comes first, and gold puts it last. Without the table it
 * keeps every description that it passes: for LLVM's library, 10 MB and a third of a second. */
static bool open_with_table_first(struct cfi *cfi, Elf *elf)
{
	struct section table, frames;
	GElf_Ehdr header;

	if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &header) ||
	    !sections_find(elf, ".eh_frame_hdr", &table) || !sections_find(elf, ".eh_frame", &frames) ||
	    elf_ndxscn(table.handle) < elf_ndxscn(frames.handle))
		return false;

	cfi->bytes = calloc(1, sizeof(struct frame_file) + 1);
	if (!cfi->bytes)
		return false;
	begin_frame_file(cfi->bytes, &header);
	size_t table_number = add_section(cfi->bytes, ".eh_frame_hdr", table.header.sh_addr, 1);
	size_t frames_number = add_section(cfi->bytes, ".eh_frame", frames.header.sh_addr, 1);

	cfi->elf = elf_memory(cfi->bytes, sizeof(struct frame_file) + 1);
	if (borrow_data(cfi->elf, table_number, &table) && borrow_data(cfi->elf, frames_number, &frames))
		cfi->table = dwarf_getcfi_elf(cfi->elf);
	return cfi->table;
}

void cfi_open_eh_frame(struct cfi *cfi, Elf *elf)
{
	if (!open_with_table_first(cfi, elf))
		cfi->table = dwarf_getcfi_elf(elf);
}

/* libdw inflates every compressed section of a file that it opens, so it gets a file that has only this one. */
void cfi_open_debug_frame(struct cfi *cfi, Elf *elf)
{
	CLEANUP(free) void *unpacked = NULL;
	struct reader section;
	GElf_Ehdr header;

	if (gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &header) ||
	    dwarf_image_section(elf, ".debug_frame", MAX_DEBUG_FRAME_BYTES, &section, &unpacked) || !section.size ||
	    section.size > MAX_DEBUG_FRAME_BYTES)
		return;

	size_t size = sizeof(struct frame_file) + section.size;
	cfi->bytes = calloc(1, size);
	if (!cfi->bytes)
		return;
	begin_frame_file(cfi->bytes, &header);
	add_section(cfi->bytes, ".debug_frame", 0, section.size);
	memcpy(((struct frame_file *)cfi->bytes)->frame_bytes, section.bytes, section.size);
	cfi->elf = elf_memory(cfi->bytes, size);
	cfi->dwarf = cfi->elf ? dwarf_begin_elf(cfi->elf, DWARF_C_READ, NULL) : NULL;
	cfi->table = dwarf_getcfi(cfi->dwarf);
}

void cfi_release(struct cfi *cfi)
{
	if (cfi->dwarf)
		dwarf_end(cfi->dwarf);
	else
		dwarf_cfi_end(cfi->table);
	elf_end(cfi->elf);
	free(cfi->bytes);
	*cfi = (struct cfi){ 0 };
}

/* A branch that leads to no operation ends the expression. */
static int64_t branch_index(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
	uint64_t target = branch->offset + BRANCH_BYTES + (int16_t)branch->number;
	size_t index = 0;

	while (index < count && ops[index].offset != target)
		index++;
	return (int64_t)index;
}

static struct rule_op translate_op(const Dwarf_Op *ops, size_t count, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return (struct rule_op){ DW_OP_bregx, op->atom - DW_OP_breg0, (int64_t)op->number };
	if (op->atom == DW_OP_bregx)
		return (struct rule_op){ DW_OP_bregx, MIN(op->number, UINT32_MAX), (int64_t)op->number2 };
	if (op->atom == DW_OP_regx)
		return (struct rule_op){ DW_OP_bregx, MIN(op->number, UINT32_MAX), 0 };
	if (op->atom == DW_OP_bra || op->atom == DW_OP_skip)
		return (struct rule_op){ .atom = op->atom, .operand = branch_index(ops, count, op) };
	return (struct rule_op){ .atom = op->atom, .operand = (int64_t)op->number };
}

/* Nearly every expression is one register, or the CFA, plus a constant. */
static bool simplify(const Dwarf_Op *ops, size_t count, struct rule_step *step)
{
	struct rule_op last = translate_op(ops, count, &ops[count - 1]);
	bool from_cfa = ops[0].atom == DW_OP_call_frame_cfa;

	if (count > 1U + from_cfa || last.operand != (int32_t)last.operand)
		return false;
	if (last.atom == DW_OP_bregx && last.base < RULE_REGISTERS)
		step->base = last.base;
	else if (from_cfa && (count == 1 || last.atom == DW_OP_plus_uconst))
		step->base = RULE_CFA;
	else
		return false;
	step->operand = last.atom == DW_OP_call_frame_cfa ? 0 : (int32_t)last.operand;
	return true;
}

static bool translate(const Dwarf_Op *ops, size_t count, struct rule *rule, struct rule_step *step)
{
	if (count && simplify(ops, count, step))
		return true;
	if (!count || count > (size_t)RULE_MAX_OPS - rule->op_count)
		return false;

	step->base = RULE_EXPRESSION;
	step->operand = rule->op_count;
	step->op_count = count;
	for (size_t i = 0; i < count; i++)
		rule->ops[rule->op_count++] = translate_op(ops, count, &ops[i]);
	return true;
}

enum column {
	COLUMN_STEP,
	COLUMN_SAME,
	COLUMN_UNDEFINED,
	COLUMN_UNSUPPORTED,
};

static enum column add_column(Dwarf_Frame *frame, int column, unsigned target, struct rule *rule)
{
	Dwarf_Op space[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, column, space, &ops, &count))
		return COLUMN_UNSUPPORTED;
	if (!count)
		return ops ? COLUMN_UNDEFINED : COLUMN_SAME;

	uint8_t last = ops[count - 1].atom;
	struct rule_step step = { .target = target, .loads = last != DW_OP_stack_value && last != DW_OP_regx };
	if (!translate(ops, count - (last == DW_OP_stack_value), rule, &step))
		return COLUMN_UNSUPPORTED;
	rule->steps[rule->step_count++] = step;
	return COLUMN_STEP;
}

static enum rule_kind add_columns(Dwarf_Frame *frame, const struct machine *machine, int return_column,
				  struct rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	enum column returns = add_column(frame, return_column, RULE_PC, rule);
	if (returns == COLUMN_UNDEFINED)
		return RULE_ROOT;
	if (returns == COLUMN_SAME && return_column < machine->register_count)
		rule_add_value(rule, RULE_PC, return_column, 0);
	else if (returns != COLUMN_STEP)
		return RULE_UNSUPPORTED;

	if (dwarf_frame_cfa(frame, &ops, &count) || !translate(ops, count, rule, &rule->cfa))
		return RULE_UNSUPPORTED;

	/* libdw calls a register undefined also when the table does not mention it, so those keep their values. */
	for (int number = 0; number < machine->register_count; number++)
		if (number != return_column && add_column(frame, number, number, rule) == COLUMN_UNSUPPORTED)
			return RULE_UNSUPPORTED;
	return RULE_STEPS;
}

static bool keeps_frame_pointer(const struct rule *rule, const struct machine *machine)
{
	const struct rule_step *fp = rule_find_step(rule, machine->fp), *pc = rule_find_step(rule, RULE_PC);

	if (!fp || !fp->loads || !pc->loads || rule->flags & RULE_INTERRUPTS)
		return false;
	/* A function that realigns its stack repeats the return address above the saved frame pointer. */
	if (fp->base == machine->fp)
		return fp->operand == 0;
	if (fp->base != RULE_CFA || pc->base != RULE_CFA || pc->operand != (int64_t)fp->operand + machine->word_bytes)
		return false;
	return machine->has_link_register ||
	       (rule->cfa.base == machine->fp && (int64_t)rule->cfa.operand + fp->operand == 0);
}

bool cfi_find(const struct cfi *cfi, const struct machine *machine, uint64_t address, struct rule *ret,
	      uint64_t *ret_end)
{
	CLEANUP(free) Dwarf_Frame *frame = NULL;
	bool interrupts;

	if (!cfi->table || dwarf_cfi_addrframe(cfi->table, address, &frame))
		return false;

	/* The row's start is left alone: libdw gives too early a one after DW_CFA_restore_state. */
	int return_column = dwarf_frame_info(frame, NULL, ret_end, &interrupts);
	rule_begin(ret, machine->sp, 0);
	enum rule_kind kind = return_column < 0 ? RULE_UNSUPPORTED : add_columns(frame, machine, return_column, ret);
	if (kind != RULE_STEPS) {
		rule_reset(ret, kind);
		return true;
	}

	if (interrupts)
		ret->flags |= RULE_INTERRUPTS;
	if (keeps_frame_pointer(ret, machine))
		ret->flags |= RULE_FRAME_POINTER;
	return true;
}
