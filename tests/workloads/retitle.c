/* retitle ARGUMENT...: works and naps under its arguments, under a shorter title, and under one that runs on into the
 * environment, as servers do. It then stays asleep under a fourth. */
#include "workload.h"

#define WORK_NS (100 * MS)
#define NAP_NS (30 * MS)

#define PHASE(name)                                                                                                    \
	FRAME static void name(void)                                                                                   \
	{                                                                                                              \
		burn(WORK_NS);                                                                                         \
		nap(NAP_NS);                                                                                           \
	}

PHASE(as_started)
PHASE(as_short)
PHASE(as_long)

int main(int argc, char **argv)
{
	char *end = strchr(argv[argc - 1], '\0') + 1;
	size_t size = end - argv[0];

	await_start();
	as_started();
	memset(argv[0], 0, size);
	memcpy(argv[0], "shop: idle", sizeof("shop: idle"));
	as_short();
	memset(argv[0], 'x', size);
	memcpy(end, "-on", sizeof("-on"));
	as_long();
	memset(argv[0], 0, size);
	memcpy(argv[0], "shop: asleep", sizeof("shop: asleep"));
	dprintf(STDOUT_FILENO, "{\"size\": %zu}\n", size);
	return await_line();
}
