/* A JIT compiler with nothing but the executable memory. It says "ready", then its PID and the address of a loop there.
 * For each line on stdin it runs the loop for a while and reports. The test writes the perf map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 200000
#define RUN_CLOCKS (CLOCKS_PER_SEC / 10)

/* A frame, a loop that counts its argument down, and a return. */
#ifdef __aarch64__
static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400, 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#else
static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#endif

int main(void)
{
	/* On arm64 only a caller with a frame pointer can be found again above JIT code, as in every real runtime. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));

	char *memory = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	memcpy(memory, code, sizeof(code));
	__builtin___clear_cache(memory, memory + sizeof(code));

	setlinebuf(stdout);
	printf("ready\n{\"pid\": %d, \"address\": %zu}\n", getpid(), (size_t)memory);
	while (getchar() != EOF) {
		for (clock_t end = clock() + RUN_CLOCKS; clock() < end;)
			((void (*)(long))memory)(ROUNDS);
		puts("{}");
	}
	return 0;
}
