/* Puts a copy of 2 MiB of its own code in the original's place, as programs do to get huge pages, and then runs it.
 * With an argument the copy is moved there by mremap(). Build it with -fno-toplevel-reorder -no-pie. */
#include <sys/mman.h>

#include "workload.h"

#define HUGE_PAGE (2UL << 20)
#define ALIGN_TO_HUGE_PAGE __asm__(".pushsection movable,\"ax\"\n.p2align 21\n.popsection")
#define MOVABLE FRAME __attribute__((section("movable")))

ALIGN_TO_HUGE_PAGE;

MOVABLE void copied_leaf(void)
{
	burn(200 * MS);
}

MOVABLE void copied_caller(void)
{
	copied_leaf();
	__asm__ volatile("");
}

ALIGN_TO_HUGE_PAGE;

int main(int argc, char **argv)
{
	void *code = (void *)((uintptr_t)copied_leaf & -HUGE_PAGE);
	void *copy = mmap(NULL, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	(void)argv;
	memcpy(copy, code, HUGE_PAGE);
	if (argc > 1) {
		CHECK(!mprotect(copy, HUGE_PAGE, PROT_READ | PROT_EXEC));
		CHECK(mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
	} else {
		CHECK(mmap(code, HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		      code);
		memcpy(code, copy, HUGE_PAGE);
		CHECK(!mprotect(code, HUGE_PAGE, PROT_READ | PROT_EXEC));
	}
	await_start();
	copied_caller();
	return 0;
}
