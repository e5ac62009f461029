#include "target/reader.h"

#include <string.h>
#include <sys/uio.h>

#include "base/cleanup.h"

#define SMALLEST_PAGE_BYTES 4096

size_t target_read_some(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	while (size && !target_read(reader, address, ret, size)) {
		size_t in_last_page = (address + size - 1) % SMALLEST_PAGE_BYTES + 1;
		size -= MIN(size, in_last_page);
	}
	return size;
}

bool target_read_text(struct target_reader *reader, uint64_t address, char *ret, size_t size)
{
	size_t length = address ? target_read_some(reader, address, ret, size - 1) : 0;

	ret[length] = '\0';
	return length;
}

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

static bool read_by_pages(struct target_reader *reader, uint64_t address, void *ret, size_t size)
{
	struct paged_reader *paged = (struct paged_reader *)reader;
	size_t at = address % PAGED_READER_PAGE_BYTES;

	if (size > PAGED_READER_PAGE_BYTES - at)
		return target_read(&paged->direct.reader, address, ret, size);

	uint64_t number = address / PAGED_READER_PAGE_BYTES + 1, slot = number % PAGED_READER_PAGES;
	if (paged->numbers[slot] != number) {
		bool is_read =
			target_read(&paged->direct.reader, address - at, paged->pages[slot], PAGED_READER_PAGE_BYTES);
		paged->numbers[slot] = is_read ? number : 0;
		if (!is_read)
			return false;
	}
	memcpy(ret, paged->pages[slot] + at, size);
	return true;
}

static void forget_pages(struct target_reader *reader)
{
	struct paged_reader *paged = (struct paged_reader *)reader;

	memset(paged->numbers, 0, sizeof(paged->numbers));
}

void paged_reader_init(struct paged_reader *paged, pid_t tid)
{
	paged->reader = (struct target_reader){ .read = read_by_pages, .forget = forget_pages };
	paged->direct = direct_reader_of(tid);
	forget_pages(&paged->reader);
}
