/* Notes what the current thread's stack points to in a JVM: see abi.h. It does not unwind. It looks at every word, and
 * a note that no frame needs does no harm. */
#pragma once

#include "core/runtimes.h"

#define HOTSPOT_MEMORY __attribute__((unused)) int
#define HOTSPOT_READ(memory, to, size, address) (!bpf_probe_read_user(to, size, (void *)(address)))
#include "runtime/hotspot/notes.h"

#define HOTSPOT_MAX_NOTES ((RUNTIME_MAX_RECORD_BYTES - sizeof(struct hotspot_record)) / sizeof(struct hotspot_note))
/* Loops are nested, so that the verifier follows few turns of each. */
#define HOTSPOT_RUN_WORDS 16
#define HOTSPOT_CHUNK_WORDS 128
#define HOTSPOT_CHUNK_BYTES (HOTSPOT_CHUNK_WORDS * sizeof(__u64))
#define HOTSPOT_CHUNKS_PER_PART (STACK_PART_BYTES / HOTSPOT_CHUNK_BYTES)
#define HOTSPOT_RECENT_NOTES 64

/* Numbers are those of struct pt_regs. */
#ifdef __TARGET_ARCH_arm64
#define HOTSPOT_ADDRESS_MASK ((1ULL << 48) - 1)
#define HOTSPOT_RETURN_REGISTERS                                                                                       \
	{                                                                                                              \
		30                                                                                                     \
	}
#define HOTSPOT_METHOD_REGISTER 12
#else
#define HOTSPOT_ADDRESS_MASK (~0ULL)
#define HOTSPOT_RETURN_REGISTERS                                                                                       \
	{                                                                                                              \
		10, 2, 14                                                                                              \
	}                         /* rax, r13 and rdi */
#define HOTSPOT_METHOD_REGISTER 5 /* rbx */
#endif

struct hotspot_scan {
	__u64 chunk; /* the address of words[HOTSPOT_WORDS_BELOW] */
	__u64 note_count;
	__u64 call_stub_fp;
	/* Or a recursion would fill the record with the same few notes. */
	__u32 recent[HOTSPOT_RECENT_NOTES];
	__u64 words[HOTSPOT_WORDS_BELOW + HOTSPOT_CHUNK_WORDS];
};

__noinline int hotspot_add_note(__u32 slot, __u64 address, int is_method)
{
	struct scratch *scratch = scratch_at(slot);
	__u8 *output = runtime_output(slot);
	if (!scratch || !output)
		return 0;

	const struct hotspot_process *process = RUNTIME_DATA(scratch, struct hotspot_process);
	struct hotspot_scan *scan = RUNTIME_WALK(scratch, struct hotspot_scan);
	__u64 count = scan->note_count;
	__u32 *recent = &scan->recent[hotspot_mix(0, address) % HOTSPOT_RECENT_NOTES];
	barrier_var(count);
	if (count >= HOTSPOT_MAX_NOTES || *recent == (__u32)address)
		return 0;
	*recent = address;

	struct hotspot_note *note = (struct hotspot_note *)(output + sizeof(struct hotspot_record)) + count;
	if (is_method ? hotspot_note_method(0, process, address, note) : hotspot_note_code(0, process, address, note))
		scan->note_count++;
	return 0;
}

/* The word at this index points into the code cache, and so may be a return address. */
__noinline int hotspot_see_word(__u32 slot, __u32 index)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct hotspot_process *process = RUNTIME_DATA(scratch, struct hotspot_process);
	struct hotspot_scan *scan = RUNTIME_WALK(scratch, struct hotspot_scan);
	const __u64 *frame = &scan->words[index % HOTSPOT_CHUNK_WORDS + HOTSPOT_WORDS_BELOW - HOTSPOT_RETURN_SLOT];
	__u64 word = frame[HOTSPOT_RETURN_SLOT] & HOTSPOT_ADDRESS_MASK;
	if (scan->chunk + index * sizeof(__u64) < scratch->record.stack_address)
		return 0;

	if (hotspot_may_be_interpreted(frame, scan->chunk))
		hotspot_add_note(slot, frame[HOTSPOT_METHOD_SLOT], true);
	if (word == process->code_start + process->call_stub_return)
		scan->call_stub_fp = frame[0];
	else if (!hotspot_is_interpreter(process, word))
		hotspot_add_note(slot, word, false);
	return 0;
}

__noinline int hotspot_scan_run(__u32 slot, __u32 run)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct hotspot_process *process = RUNTIME_DATA(scratch, struct hotspot_process);
	__u64 first = run % (HOTSPOT_CHUNK_WORDS / HOTSPOT_RUN_WORDS) * HOTSPOT_RUN_WORDS;
	const __u64 *words = &RUNTIME_WALK(scratch, struct hotspot_scan)->words[HOTSPOT_WORDS_BELOW + first];
	for (__u32 i = 0; i < HOTSPOT_RUN_WORDS; i++)
		if (hotspot_is_code(process, words[i] & HOTSPOT_ADDRESS_MASK))
			hotspot_see_word(slot, first + i);
	return 0;
}

/* These two return whether there is more to do. */
__noinline int hotspot_scan_chunk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return false;

	struct hotspot_scan *scan = RUNTIME_WALK(scratch, struct hotspot_scan);
	__builtin_memcpy(scan->words, scan->words + HOTSPOT_CHUNK_WORDS, HOTSPOT_WORDS_BELOW * sizeof(__u64));
	if (HOTSPOT_READ(0, scan->words + HOTSPOT_WORDS_BELOW, HOTSPOT_CHUNK_BYTES, scan->chunk))
		for (__u32 run = 0; run < HOTSPOT_CHUNK_WORDS / HOTSPOT_RUN_WORDS; run++)
			hotspot_scan_run(slot, run);
	scan->chunk += HOTSPOT_CHUNK_BYTES;
	return scan->chunk < scratch->copy_end && scan->note_count < HOTSPOT_MAX_NOTES;
}

__noinline int hotspot_scan_part(__u32 slot)
{
	for (__u32 chunk = 0; chunk < HOTSPOT_CHUNKS_PER_PART; chunk++)
		if (!hotspot_scan_chunk(slot))
			return false;
	return true;
}

__noinline int hotspot_add_head(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct hotspot_record *head = (struct hotspot_record *)runtime_output(slot);
	if (!scratch || !head)
		return 0;

	*head = (struct hotspot_record){ 0 };
	hotspot_note_thread(0, RUNTIME_DATA(scratch, struct hotspot_process),
			    RUNTIME_WALK(scratch, struct hotspot_scan)->call_stub_fp,
			    (__s32)scratch->record.registers[REGISTER_SYSCALL] >= 0, head);
	return 0;
}

__noinline int hotspot_walk(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	if (!scratch)
		return 0;

	const struct hotspot_process *process = RUNTIME_DATA(scratch, struct hotspot_process);
	struct hotspot_scan *scan = RUNTIME_WALK(scratch, struct hotspot_scan);
	const __u64 *registers = scratch->record.registers;
	const int return_registers[] = HOTSPOT_RETURN_REGISTERS;
	__u64 pc = registers[REGISTER_IP];

	__builtin_memset(scan, 0, __builtin_offsetof(struct hotspot_scan, words));
	if (hotspot_is_code(process, pc))
		hotspot_add_note(slot, hotspot_is_interpreter(process, pc) ? registers[HOTSPOT_METHOD_REGISTER] : pc,
				 hotspot_is_interpreter(process, pc));
#pragma unroll
	for (__u32 i = 0; i < sizeof(return_registers) / sizeof(int); i++)
		if (hotspot_is_code(process, registers[return_registers[i]] & HOTSPOT_ADDRESS_MASK))
			hotspot_add_note(slot, registers[return_registers[i]] & HOTSPOT_ADDRESS_MASK, false);

	scan->chunk = scratch->record.stack_address - scratch->record.stack_address % HOTSPOT_CHUNK_BYTES;
	for (__u32 part = 0; part <= MAX_STACK_PARTS && hotspot_scan_part(slot);)
		part++;
	hotspot_add_head(slot);
	return sizeof(struct hotspot_record) + scan->note_count * sizeof(struct hotspot_note);
}
