#include "machine/machine.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>
#include <elf.h>
#include <string.h>
#include <ucontext.h>

#include "base/cleanup.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};
enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

#define WORD_BYTES 8
#define NO_REGISTER (-1)

#define CALL_DIRECT 0xe8
#define CALL_DIRECT_BYTES 5
#define CALL_INDIRECT 0xff
#define CALL_INDIRECT_MAX_BYTES 7
#define PUSH_FROM_GOT "\xff\x35"
#define PUSH_FROM_GOT_BYTES 6
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05" /* mov $SYS_rt_sigreturn, %rax; syscall */
#define CLONE_GAP_BYTES 12
#define FIBER_EXIT "\x48\x31\xff\xe8"
#define FIBER_EXIT_BYTES 8
#define HALT 0xf4

#define STARTS_WITH(code, text) ((code).after >= sizeof(text) - 1 && memcmp((code).bytes, text, sizeof(text) - 1) == 0)

/* The length of an opcode byte with the operand that modrm and the byte after it describe. */
static size_t length_with_operand(const uint8_t *modrm, size_t available)
{
	static const size_t displacement_bytes[] = { 0, 1, 4 };
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;

	if (mode == 3)
		return 2;
	bool has_index = base == 4 && available > 1;
	if (has_index)
		base = modrm[1] & 7;
	return 2 + has_index + (mode == 0 && base == 5 ? 4 : displacement_bytes[mode]);
}

static bool follows_call(struct code code)
{
	if (code.before >= CALL_DIRECT_BYTES && code.bytes[-CALL_DIRECT_BYTES] == CALL_DIRECT)
		return true;

	for (size_t length = 2; length <= MIN(code.before, CALL_INDIRECT_MAX_BYTES); length++) {
		const uint8_t *call = code.bytes - length;
		if (call[0] == CALL_INDIRECT && (call[1] >> 3 & 7) == 2 &&
		    length_with_operand(call + 1, length - 1) == length)
			return true;
	}
	return false;
}

static int dwarf_number(ZydisRegister name)
{
	static const int numbers[] = { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

	if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[name - ZYDIS_REGISTER_RAX];
}

static int register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operand->reg.value) : NO_REGISTER;
}

/* Of an operand that is one register plus a constant. */
static int base_of(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return NO_REGISTER;
	return dwarf_number(operand->mem.base);
}

static bool decode_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from, struct instruction *ret)
{
	if (register_of(to) >= 0 && register_of(from) >= 0)
		instruction_add(ret, EFFECT_MOVE, register_of(to), register_of(from), 0);
	else if (register_of(to) >= 0 && base_of(from) >= 0)
		instruction_add(ret, EFFECT_LOAD, register_of(to), base_of(from), (int32_t)from->mem.disp.value);
	else if (base_of(to) >= 0 && register_of(from) >= 0)
		instruction_add(ret, EFFECT_STORE, register_of(from), base_of(to), (int32_t)to->mem.disp.value);
	return ret->effect_count;
}

static void add_pop(struct instruction *instruction, int target)
{
	if (target >= 0)
		instruction_add(instruction, EFFECT_LOAD, target, RSP, 0);
	instruction_add(instruction, EFFECT_MOVE, RSP, RSP, WORD_BYTES);
}

/* False if effects cannot describe it. */
static bool decode_effects(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands, struct instruction *ret)
{
	int first = register_of(&operands[0]);

	switch (mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		instruction_add(ret, EFFECT_MOVE, RSP, RSP, -WORD_BYTES);
		if (first >= 0)
			instruction_add(ret, EFFECT_STORE, first, RSP, 0);
		return true;
	case ZYDIS_MNEMONIC_POP:
		add_pop(ret, first);
		return true;
	case ZYDIS_MNEMONIC_LEAVE:
		instruction_add(ret, EFFECT_MOVE, RSP, RBP, 0);
		add_pop(ret, RBP);
		return true;
	case ZYDIS_MNEMONIC_MOV:
		return decode_move(&operands[0], &operands[1], ret);
	case ZYDIS_MNEMONIC_LEA:
		if (first < 0 || base_of(&operands[1]) < 0)
			return false;
		instruction_add(ret, EFFECT_MOVE, first, base_of(&operands[1]), (int32_t)operands[1].mem.disp.value);
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
		if (first < 0 || operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			return false;
		int64_t amount = operands[1].imm.value.s;
		instruction_add(ret, EFFECT_MOVE, first, first,
				(int32_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
		return true;
	default:
		return false;
	}
}

static void decode_clobbers(const ZydisDecodedOperand *operands, size_t count, struct instruction *ret)
{
	for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++) {
		if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		/* A program's own thread-local variables lie below the thread pointer. */
		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.segment == ZYDIS_REGISTER_FS)
			ret->uses_thread_block = operand->mem.disp.value > 0;
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;
		int number =
			dwarf_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
		if (number >= 0)
			ret->clobbers |= REGISTER_BIT(number);
	}
}

/* The head of a PLT enters the dynamic loader with two words above the return address. */
static bool jumps_to_loader(struct code code, uint64_t got_entry)
{
	int32_t pushed;

	if (code.before < PUSH_FROM_GOT_BYTES || memcmp(code.bytes - PUSH_FROM_GOT_BYTES, PUSH_FROM_GOT, 2) != 0)
		return false;
	memcpy(&pushed, code.bytes - sizeof(pushed), sizeof(pushed));
	return code.address + pushed + WORD_BYTES == got_entry;
}

static enum flow decode_jump(struct code code, const ZydisDecodedOperand *operand, struct instruction *ret)
{
	if (ret->target)
		return FLOW_JUMP;
	ret->is_indirect_jump = true;
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RIP)
		return FLOW_UNKNOWN;
	if (jumps_to_loader(code, code.address + ret->size + operand->mem.disp.value))
		instruction_add(ret, EFFECT_MOVE, RSP, RSP, 2 * WORD_BYTES);
	return FLOW_RETURN;
}

static bool decode(struct code code, struct instruction *ret)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	if (ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes, code.after, &decoded, operands)))
		return false;

	*ret = (struct instruction){ .size = decoded.length };
	if (decoded.operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative)
		ret->target = code.address + decoded.length + operands[0].imm.value.s;

	switch (decoded.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		ret->flow = FLOW_CALL;
		break;
	case ZYDIS_MNEMONIC_RET:
		ret->flow = FLOW_RETURN;
		break;
	case ZYDIS_MNEMONIC_JMP:
		ret->flow = decode_jump(code, &operands[0], ret);
		break;
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD2:
		ret->flow = FLOW_UNKNOWN;
		break;
	default:
		ret->flow = ret->target ? FLOW_BRANCH : FLOW_NEXT;
		if (!decode_effects(decoded.mnemonic, operands, ret))
			decode_clobbers(operands, decoded.operand_count, ret);
	}
	return true;
}

/* Between a system call and the `xor %ebp, %ebp` with which its child begins. */
static bool is_after_clone(struct code code)
{
	size_t before = MIN(code.before, CLONE_GAP_BYTES);

	return memmem(code.bytes - before, before, "\x0f\x05", 2) &&
	       memmem(code.bytes, MIN(code.after, CLONE_GAP_BYTES), "\x31\xed", 2);
}

static bool is_idiom(struct code code, enum idiom idiom)
{
	if (STARTS_WITH(code, ENDBR64)) {
		code.bytes += strlen(ENDBR64);
		code.after -= strlen(ENDBR64);
	}

	switch (idiom) {
	case IDIOM_SIGNAL_RETURN:
		return STARTS_WITH(code, SIGNAL_RETURN);
	case IDIOM_CONTEXT_RETURN: /* mov %rbx, %rsp; mov (%rsp), %rdi */
		return STARTS_WITH(code, "\x48\x89\xdc\x48\x8b\x3c\x24");
	case IDIOM_FIBER_RETURN: /* xor %rdi, %rdi; call _exit; hlt */
		return STARTS_WITH(code, FIBER_EXIT) && code.after > FIBER_EXIT_BYTES &&
		       code.bytes[FIBER_EXIT_BYTES] == HALT;
	case IDIOM_AFTER_CLONE:
		return is_after_clone(code);
	case IDIOM_SETJMP: /* xor %esi, %esi; jmp __sigsetjmp */
		return STARTS_WITH(code, "\x31\xf6\xe9");
	case IDIOM_FRAME_PROLOGUE: /* push %rbp; mov %rsp, %rbp */
		return STARTS_WITH(code, "\x55\x48\x89\xe5");
	case IDIOM_PLT_HEAD:
		break;
	}
	return false;
}

static void signal_rule(struct rule *ret)
{
	static const int slots[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
				     REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };

	rule_begin(ret, RSP, 0);
	for (unsigned number = RAX; number <= RIP; number++)
		rule_add_saved(ret, number == RIP ? RULE_PC : number, RSP,
			       (int32_t)offsetof(ucontext_t, uc_mcontext.gregs) + slots[number] * WORD_BYTES);
}

static void go_rule(uint32_t frame_bytes, bool linked, struct rule *ret)
{
	rule_begin(ret, RSP, (int32_t)(frame_bytes + WORD_BYTES));
	rule_add_saved(ret, RULE_PC, RULE_CFA, -WORD_BYTES);
	if (linked)
		rule_add_saved(ret, RBP, RULE_CFA, -2 * WORD_BYTES);
}

const struct machine machine_x86_64 = {
	.id = EM_X86_64,
	.word_bytes = WORD_BYTES,
	.register_count = RIP,
	.sp = RSP,
	.fp = RBP,
	.result = RAX,
	.first_argument = RDI,
	.return_column = RIP,
	.signal_return_bytes = sizeof(SIGNAL_RETURN) - 1,
	.preserved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BIT(R12) | REGISTER_BIT(R13) | REGISTER_BIT(R14) |
		     REGISTER_BIT(R15),
	.address_mask = UINT64_MAX,
	.follows_call = follows_call,
	.decode = decode,
	.is_idiom = is_idiom,
	.signal_rule = signal_rule,
	.go_rule = go_rule,
};

const struct machine machine_i386 = {
	.id = EM_386,
	.word_bytes = sizeof(uint32_t),
	.register_count = EIP,
	.sp = ESP,
	.fp = EBP,
	.result = EAX,
	.return_column = EIP,
	.preserved = REGISTER_BIT(EBX) | REGISTER_BIT(EBP) | REGISTER_BIT(ESI) | REGISTER_BIT(EDI),
	.address_mask = UINT32_MAX,
	.from_sampled = (const uint8_t[]){ RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI },
	.follows_call = follows_call,
};

#endif
