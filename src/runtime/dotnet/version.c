#include "runtime/dotnet/version.h"

#include <elf.h>
#include <string.h>

#define VERSION_MARK "@(#)Version "
#define ADVICE " (DOTNET_PerfMapEnabled=1 would name its methods)"
#define VERSION_BYTES 32
/* The mark is among the variables that lie before the table. */
#define MAX_SEARCHED_BYTES (512 * KIB)

static const struct dotnet_version versions[] = {
	{ 8, true, false, 272, 1152, 120, 448, 24 },
	{ 9, false, false, 280, 984, 120, 448, 32 },
	{ 10, false, true, 216, 704, 128, 376, 32 },
};

/* 0 if it is not found. */
static unsigned long find_major(struct object *object, uint64_t table)
{
	for (size_t back = 0; back < MIN(table, MAX_SEARCHED_BYTES); back += OBJECT_MAX_READ_BYTES - VERSION_BYTES) {
		char bytes[OBJECT_MAX_READ_BYTES + 1] = "";
		size_t size = OBJECT_MAX_READ_BYTES;

		/* The variables that are in the file may end anywhere in this part. */
		while (size >= VERSION_BYTES && object_read(object, table - back, bytes, size))
			size /= 2;
		const char *mark = memmem(bytes, size, VERSION_MARK, strlen(VERSION_MARK));
		if (mark && strchr(mark, '.'))
			return strtoul(mark + strlen(VERSION_MARK), NULL, 10);
	}
	return 0;
}

int dotnet_recognize(struct object *object, struct problem *problem, struct dotnet_runtime *ret)
{
	struct object_symbol table;
	if (object_find_symbol(object, "g_dacTable", &table))
		return -ENOENT;
	if (object_facts(object)->machine != EM_X86_64)
		return problem_set(problem, -ENOTSUP, ".NET's frames are read only on x86-64" ADVICE);

	unsigned long major = find_major(object, table.address);
	for (size_t i = 0; i < LENGTH(versions); i++) {
		if (versions[i].major == major) {
			*ret = (struct dotnet_runtime){ versions[i], table.address };
			return 0;
		}
	}
	return problem_set(problem, -ENOTSUP, "this .NET is not one of %u to %u" ADVICE, versions[0].major,
			   versions[LENGTH(versions) - 1].major);
}
