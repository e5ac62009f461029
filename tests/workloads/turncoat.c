/* Built with frame pointers. For each line `plain MS` it works in code that keeps them all the way; for `hidden MS`
 * it reaches the same leaf through a function that keeps none. */
#include "workload.h"

static long long work_ns;

/* gcc gives no frame to a function that needs no stack, whatever it is told. */
FRAME void leaf(void)
{
	for (volatile int i = 0; i < 10; i++)
		spin(SPINS_PER_CLOCK_READ);
}

FRAME void work(void)
{
	for (long long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + work_ns; now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		leaf();
}

FRAME void plain(void)
{
	work();
}

/* Leaves the frame pointer as it is, so a walk by frame pointers skips a frame here and still reaches the root. */
void frameless(void (*call)(void));
#if defined(__x86_64__)
__asm__(".text\n.type frameless, @function\nframeless:\n.cfi_startproc\n"
	"sub $8, %rsp\n.cfi_def_cfa_offset 16\ncall *%rdi\nadd $8, %rsp\n.cfi_def_cfa_offset 8\nret\n"
	".cfi_endproc\n.size frameless, .-frameless");
#else
__asm__(".text\n.type frameless, %function\nframeless:\n.cfi_startproc\n"
	"str x30, [sp, #-16]!\n.cfi_def_cfa_offset 16\n.cfi_offset x30, -16\nblr x0\nldr x30, [sp], #16\n"
	".cfi_def_cfa_offset 0\n.cfi_restore x30\nret\n.cfi_endproc\n.size frameless, .-frameless");
#endif

FRAME void hidden(void)
{
	frameless(work);
}

int main(void)
{
	char verb[16];

	dprintf(STDOUT_FILENO, "ready\n");
	while (scanf("%15s %lld", verb, &work_ns) == 2) {
		work_ns *= MS;
		if (strcmp(verb, "plain") == 0)
			plain();
		else
			hidden();
		dprintf(STDOUT_FILENO, "{}\n");
	}
}
