/* One process's memory, as the code that decodes it sees it. A decoder reads through this and touches nothing else, so
 * a test or a fuzzer can give it bytes of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct target_reader {
	/* True only if all of it was read. */
	bool (*read)(struct target_reader *reader, uint64_t address, void *ret, size_t size);
	/* May be NULL. */
	void (*prefetch)(struct target_reader *reader, const uint64_t *addresses, size_t count);
	/* May be NULL. */
	void (*forget)(struct target_reader *reader);
};

static inline bool target_read(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	return reader->read(reader, address, ret, size);
}

/* 0 if it cannot be read. */
static inline uint64_t target_read_word(struct target_reader *reader, uint64_t address)
{
	uint64_t word = 0;
	return target_read(reader, address, &word, sizeof(word)) ? word : 0;
}

/* The same for a number of up to 8 bytes. */
static inline uint64_t target_read_number(struct target_reader *reader, uint64_t address, size_t size)
{
	uint64_t number = 0;
	return target_read(reader, address, &number, size) ? number : 0;
}

/* As much as can be read of `size` bytes, whose end may lie past the end of a mapping. Returns how many. */
size_t target_read_some(struct target_reader *reader, uint64_t address, void *ret, size_t size);

/* A C string, cut to fit. */
bool target_read_text(struct target_reader *reader, uint64_t address, char *ret, size_t size);

/* Says that these addresses will soon be read, so that they can be fetched together. */
static inline void target_prefetch(struct target_reader *reader, const uint64_t *addresses, size_t count)
{
	if (reader->prefetch)
		reader->prefetch(reader, addresses, count);
}

/* For a check that must show that what was read before still holds: later reads see the memory as it is then. */
static inline void target_forget(struct target_reader *reader)
{
	if (reader->forget)
		reader->forget(reader);
}

/* Makes a system call for each read. That can block, so it is only for a worker; others use target/page_cache.h. */
struct direct_reader {
	struct target_reader reader;
	pid_t tid;
};

struct direct_reader direct_reader_of(pid_t tid);

#define PAGED_READER_PAGE_BYTES 1024
#define PAGED_READER_PAGES 61

/* The same, but it reads a little around each address and keeps that, since a call costs far more than its bytes. */
struct paged_reader {
	struct target_reader reader;
	struct direct_reader direct;
	/* From 1. */
	uint64_t numbers[PAGED_READER_PAGES];
	uint8_t pages[PAGED_READER_PAGES][PAGED_READER_PAGE_BYTES];
};

void paged_reader_init(struct paged_reader *paged, pid_t tid);
