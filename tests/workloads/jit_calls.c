/* JIT code that spends its time in prologues and epilogues: `outer` calls two functions that make a frame and do
 * nothing. It says "ready", then where `outer` and they are. After a line on stdin it runs for a while and reports. */
#include <sys/mman.h>

#include "workload.h"

#define ROUNDS 100000
#define RUN_NS (150 * MS)

/* The first makes its frame as V8 does, and the second as HotSpot does. Before each call, `outer` wipes what the last
 * one left on the stack, which would give the answer away. */
__asm__(".section .rodata\n"
	".balign 4\n"
#ifdef __aarch64__
	"outer: stp x29, x30, [sp, #-16]!; mov x29, sp\n"
	"1: stp xzr, xzr, [sp, #-16]; bl 2f; stp xzr, xzr, [sp, #-16]; bl 3f; subs x0, x0, #1; b.ne 1b\n"
	"ldp x29, x30, [sp], #16; ret\n"
	"inner:\n"
	"2: cbnz x0, 4f; br x17; 4: stp x29, x30, [sp, #-16]!; mov x29, sp; nop\n"
	"mov sp, x29; ldp x29, x30, [sp], #16; ret\n"
	"3: nop; sub sp, sp, #48; stp x29, x30, [sp, #32]; add x29, sp, #32; nop\n"
	"ldp x29, x30, [sp, #32]; add sp, sp, #48; cbz x0, 3b; ret\n"
#else
	"outer: push %rbp; mov %rsp, %rbp\n"
	"1: movq $0, -16(%rsp); call 2f; movq $0, -16(%rsp); call 3f; dec %rdi; jnz 1b\n"
	"pop %rbp; ret\n"
	"inner:\n"
	"2: test %rdi, %rdi; jnz 4f; jmp *%r10; 4: push %rbp; mov %rsp, %rbp; nop\n"
	"mov %rbp, %rsp; pop %rbp; ret\n"
	"3: nop; sub $40, %rsp; mov %rbp, 32(%rsp); mov %rsp, %rbp; add $32, %rbp; nop\n"
	"add $32, %rsp; pop %rbp; test %rdi, %rdi; jz 3b; ret\n"
#endif
	"code_end:\n"
	".text");

__attribute__((visibility("hidden"))) extern const char outer[], inner[], code_end[];

int main(void)
{
	/* On arm64 only a caller with a frame pointer can be found again above JIT code, as in every real runtime. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));

	size_t size = (uintptr_t)code_end - (uintptr_t)outer, inner_offset = (uintptr_t)inner - (uintptr_t)outer;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	memcpy(memory, outer, size);
	__builtin___clear_cache(memory, memory + size);

	dprintf(STDOUT_FILENO, "ready\n{\"outer\": [%zu, %zu], \"inner\": [%zu, %zu]}\n", (size_t)memory, inner_offset,
		(size_t)memory + inner_offset, size - inner_offset);
	while (await_line()) {
		for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + RUN_NS;
		     now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
			((void (*)(long))memory)(ROUNDS);
		dprintf(STDOUT_FILENO, "{}\n");
	}
	return 0;
}
