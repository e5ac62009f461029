#include "target/reader.h"

#include <sys/uio.h>

static bool read_directly(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct iovec here = { ret, size };
	struct iovec there = { (void *)(uintptr_t)address, size };

	return process_vm_readv(((struct direct_reader *)reader)->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

struct direct_reader direct_reader_of(pid_t tid)
{
	return (struct direct_reader){ { .read = read_directly }, tid };
}
