/* Small reads of another process's memory. They can block, so they belong on a worker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

static inline bool remote_read(pid_t pid, uint64_t address, void *ret, size_t size)
{
	struct iovec here = { ret, size };
	struct iovec there = { (void *)(uintptr_t)address, size };
	return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* 0 if it cannot be read. */
static inline uint64_t remote_word(pid_t pid, uint64_t address)
{
	uint64_t word = 0;
	return remote_read(pid, address, &word, sizeof(word)) ? word : 0;
}
