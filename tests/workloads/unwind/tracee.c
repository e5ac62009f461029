#include "tracee.h"

#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define ADDRESS_BITS 48

static size_t read_memory(pid_t tid, uint64_t address, void *ret, size_t size)
{
	ssize_t got =
		process_vm_readv(tid, &(struct iovec){ ret, size }, 1, &(struct iovec){ (void *)address, size }, 1, 0);
	return MAX(got, 0);
}

static int copy_vdso(pid_t tid, const struct region *region)
{
	uint8_t bytes[64 * KIB];

	size_t size = read_memory(tid, region->start, bytes, MIN(sizeof(bytes), region->end - region->start));
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (write(fd, bytes, size) < 0)
		err(1, "vdso");
	return fd;
}

static const struct region *find_region(const struct tracee *tracee, uint64_t address)
{
	for (size_t i = tracee->regions.count; i--;)
		if (address >= tracee->regions.items[i].start && address < tracee->regions.items[i].end)
			return &tracee->regions.items[i];
	return NULL;
}

void tracee_read_regions(struct tracee *tracee)
{
	char line[4096], rights[5];

	snprintf(line, sizeof(line), "/proc/%d/maps", tracee->tid);
	CLEANUP(fclose) FILE *maps = fopen(line, "re");
	while (maps && fgets(line, sizeof(line), maps)) {
		struct region region = { 0 };
		int path = 0;
		line[strcspn(line, "\n")] = '\0';
		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &region.start, &region.end,
		       rights, &region.offset, &region.inode, &path);
		const struct region *known = find_region(tracee, region.start);
		if (!path || rights[2] != 'x' || (known && known->end == region.end && known->inode == region.inode))
			continue;

		int fd = strcmp(line + path, "[vdso]") ? open(line + path, O_RDONLY | O_CLOEXEC)
						       : copy_vdso(tracee->tid, &region);
		if (fd >= 0 && object_open(tracee->objects, fd, line + path, &region.object))
			errx(1, "cannot read %s", line + path);
		if (ARRAY_PUSH(tracee->regions, region))
			errx(1, "out of memory");
	}
}

static struct unwind_code find_code(uint64_t address, void *context)
{
	const struct region *region = find_region(context, address);

	if (!region)
		return (struct unwind_code){ .kind = UNWIND_CODE_NONE };
	return (struct unwind_code){ .kind = region->object ? UNWIND_CODE_FILE : UNWIND_CODE_JIT,
				     .object = region->object,
				     .offset = address - region->start + region->offset };
}

static void read_registers(struct tracee *tracee)
{
	struct user_regs_struct r;

#ifdef __x86_64__
	const unsigned long code_segment_32 = 0x23;
	if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &r))
		err(1, "registers");
	tracee->registers = (struct unwind_registers){ r.rip,
						       { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
							 r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15 } };
	tracee->word_bytes = r.cs == code_segment_32 ? sizeof(uint32_t) : sizeof(uint64_t);
#else
	if (ptrace(PTRACE_GETREGSET, tracee->tid, NT_PRSTATUS, &(struct iovec){ &r, sizeof(r) }))
		err(1, "registers");
	memcpy(tracee->registers.values, r.regs, sizeof(r.regs));
	tracee->registers.values[TRACEE_SP] = r.sp;
	tracee->registers.pc = r.pc;
	tracee->word_bytes = sizeof(uint64_t);
#endif
}

uint64_t tracee_word(const struct tracee *tracee, const struct unwind_stack *stack, uint64_t address)
{
	uint64_t word = 0;

	if (address - stack->start < stack->size && stack->size - (address - stack->start) >= tracee->word_bytes)
		memcpy(&word, (const uint8_t *)stack->bytes + (address - stack->start), tracee->word_bytes);
	else
		read_memory(tracee->tid, address, &word, tracee->word_bytes);
	return word;
}

/* As the kernel does it. */
static size_t walk_frame_pointers(struct tracee *tracee, const struct unwind_stack *stack)
{
	size_t count = 0;
	uint64_t fp = tracee->registers.values[TRACEE_FP];

	for (uint64_t pc = tracee->registers.pc; pc && count < TRACEE_CHAIN_FRAMES;
	     fp = tracee_word(tracee, stack, fp)) {
		tracee->chain[count++] = pc & ((UINT64_C(1) << ADDRESS_BITS) - 1);
		pc = tracee_word(tracee, stack, fp + tracee->word_bytes);
	}
	return count;
}

/* The only JIT that is stepped through is V8, which keeps frame pointers. */
static bool always(UNUSED uint64_t address, UNUSED bool at_return, UNUSED void *context)
{
	return true;
}

struct unwind_input tracee_sample(struct tracee *tracee, pid_t tid)
{
	tracee->tid = tid;
	read_registers(tracee);
	if (!find_region(tracee, tracee->registers.pc))
		tracee_read_regions(tracee);

	struct unwind_stack stack = { tracee->registers.values[TRACEE_SP] - RED_ZONE_BYTES, tracee->stack, 0 };
	stack.size = read_memory(tid, stack.start, tracee->stack, sizeof(tracee->stack));
	if (!stack.size) {
		stack.start += RED_ZONE_BYTES;
		stack.size = read_memory(tid, stack.start, tracee->stack, sizeof(tracee->stack));
	}
	return (struct unwind_input){ .find_code = find_code,
				      .context = tracee,
				      .promises_frame_pointer = always,
				      .registers = &tracee->registers,
				      .stack = stack,
				      .code = tracee->code,
				      .code_bytes = read_memory(tid, tracee->registers.pc, tracee->code,
								sizeof(tracee->code)),
				      .chain = tracee->chain,
				      .chain_count = walk_frame_pointers(tracee, &stack) };
}
