/* switcher WAY: works, naps and then waits for a line, with its callers on another stack. It says "ready" first, and
 * takes each turn when it gets a line. The ways are:
 *
 *     guest     C calls code that runs on a stack from the heap, as OCaml 5 runs its programs
 *     service   that code calls C in turn, back on the thread's own stack, as OCaml 5 runs its collector
 *     register  the same, with the way back kept in a register, as for OCaml's calls that do not allocate
 *     signal    a handler on a sigaltstack()
 *     disarmed  the same with SS_AUTODISARM, so that the kernel forgets that stack
 *
 * With a second argument, a second thread does it. */

#include <signal.h>

#include "workload.h"

#define WORK_NS (100 * MS)
#define NAP_NS (20 * MS)
#define STACK_BYTES (64 * 1024)
#define UNUSED_BYTES 4096
#define AUTO_DISARM (1U << 31)

/* Each runs a function with the stack pointer at `top`. Only the unwind table tells the way back. The first keeps the
 * old stack pointer on the new stack, and the second in a register that calls preserve. */
void link_on_stack(void (*function)(void), char *top);
void link_in_register(void (*function)(void), char *top);

#define BEGIN(name) ".globl " #name "; .type " #name ", %function; " #name ": .cfi_startproc\n"
#define END(name) "ret; .cfi_endproc; .size " #name ", . - " #name "\n"
/* DW_CFA_def_cfa_expression: *sp + 16 */
#define CFA_THROUGH(sp_operation) ".cfi_escape 0x0f, 5, " #sp_operation ", 0, 0x06, 0x23, 16\n"

/* clang-format off */
#ifdef __aarch64__
#define SAVE "stp x19, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, -8\n"
#define RESTORE ".cfi_def_cfa sp, 16; ldp x19, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore 19; .cfi_restore 30\n"
__asm__(".text; .balign 4\n"
	BEGIN(link_on_stack) SAVE "mov x2, sp; str x2, [x1, #-16]!; mov sp, x1\n"
	CFA_THROUGH(0x8f) "blr x0; ldr x2, [sp]; mov sp, x2\n" RESTORE END(link_on_stack)
	BEGIN(link_in_register) SAVE "mov x19, sp; .cfi_def_cfa_register 19\n"
	"mov sp, x1; blr x0; mov sp, x19\n" RESTORE END(link_in_register));
#else
#define SAVE "push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
#define RESTORE ".cfi_def_cfa %rsp, 16; pop %rbx; .cfi_def_cfa_offset 8; .cfi_restore %rbx\n"
__asm__(".text\n"
	BEGIN(link_on_stack) SAVE "mov %rsp, -16(%rsi); lea -16(%rsi), %rsp\n"
	CFA_THROUGH(0x77) "call *%rdi; mov (%rsp), %rsp\n" RESTORE END(link_on_stack)
	BEGIN(link_in_register) SAVE "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
	"mov %rsi, %rsp; call *%rdi; mov %rbx, %rsp\n" RESTORE END(link_in_register));
#endif
/* clang-format on */

static const char *way;
static char *own_stack_end;

static bool is_way(const char *name)
{
	return strcmp(way, name) == 0;
}

FRAME static void work(void)
{
	dprintf(STDOUT_FILENO, "ready\n");
	while (await_line()) {
		burn(WORK_NS);
		nap(NAP_NS);
		dprintf(STDOUT_FILENO, "{}\n");
	}
}

FRAME static void guest(void)
{
	if (is_way("service"))
		link_on_stack(work, own_stack_end);
	else if (is_way("register"))
		link_in_register(work, own_stack_end);
	else
		work();
}

FRAME static void on_signal(int number)
{
	work();
	(void)number;
}

FRAME static void *host(void *stack)
{
	char mark;

	if (is_way("signal") || is_way("disarmed")) {
		int flags = is_way("signal") ? 0 : (int)AUTO_DISARM;
		CHECK(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_flags = flags, .ss_size = STACK_BYTES }, NULL) == 0);
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
		raise(SIGUSR1);
	} else {
		own_stack_end = (char *)(((uintptr_t)&mark - UNUSED_BYTES) & ~(uintptr_t)0xf);
		link_on_stack(guest, (char *)stack + STACK_BYTES);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	char *stack = malloc(STACK_BYTES);

	CHECK(argc > 1 && stack);
	way = argv[1];
	if (argc > 2)
		pthread_join(start_thread("second", host, stack), NULL);
	else
		host(stack);
	free(stack);
	return 0;
}
