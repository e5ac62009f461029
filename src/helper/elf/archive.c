#include "helper/elf/archive.h"

#include <elf.h>
#include <string.h>

#include "base/cleanup.h"

#define ENTRY_MAGIC 0x04034b50
#define DIRECTORY_ENTRY_MAGIC 0x02014b50
#define END_MAGIC 0x06054b50
#define END_BYTES 22
#define MAX_COMMENT_BYTES UINT16_MAX
#define METHOD_STORED 0

/* Where the fields that are read lie in the last record, in an entry of the directory, and in the header before a
 * member's bytes. The format is PKWARE's APPNOTE, without its extension for archives of 4 GiB and more. */
enum {
	END_DIRECTORY_OFFSET = 16,
	DIRECTORY_METHOD = 10,
	DIRECTORY_STORED_BYTES = 20,
	DIRECTORY_LENGTHS = 28,
	DIRECTORY_ENTRY_OFFSET = 42,
	DIRECTORY_BYTES = 46,
	ENTRY_LENGTHS = 26,
	ENTRY_BYTES = 30,
};

/* 0 beyond the end. */
static uint64_t field(struct reader file, uint64_t offset, size_t size)
{
	reader_bytes(&file, offset);
	uint64_t value = reader_unsigned(&file, size);
	return file.failed ? 0 : value;
}

bool archive_is_zip(struct reader file)
{
	return field(file, 0, sizeof(uint32_t)) == ENTRY_MAGIC;
}

static uint64_t find_directory(struct reader archive)
{
	for (size_t back = END_BYTES; back <= MIN(archive.size, END_BYTES + MAX_COMMENT_BYTES); back++)
		if (field(archive, archive.size - back, sizeof(uint32_t)) == END_MAGIC)
			return field(archive, archive.size - back + END_DIRECTORY_OFFSET, sizeof(uint32_t));
	return archive.size;
}

/* The sum of the lengths of a name and of the texts after it, each given in two bytes. */
static uint64_t sum_lengths(struct reader archive, uint64_t offset, size_t count)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += field(archive, offset + i * sizeof(uint16_t), sizeof(uint16_t));
	return sum;
}

struct reader archive_find_member(struct reader archive, uint64_t offset)
{
	for (uint64_t at = find_directory(archive); field(archive, at, sizeof(uint32_t)) == DIRECTORY_ENTRY_MAGIC;
	     at += DIRECTORY_BYTES + sum_lengths(archive, at + DIRECTORY_LENGTHS, 3)) {
		uint64_t entry = field(archive, at + DIRECTORY_ENTRY_OFFSET, sizeof(uint32_t));
		uint64_t size = field(archive, at + DIRECTORY_STORED_BYTES, sizeof(uint32_t));
		if (field(archive, at + DIRECTORY_METHOD, sizeof(uint16_t)) != METHOD_STORED || entry > offset ||
		    offset - entry > size + ENTRY_BYTES + 2 * UINT16_MAX)
			continue;

		uint64_t start = entry + ENTRY_BYTES + sum_lengths(archive, entry + ENTRY_LENGTHS, 2);
		if (offset - start < size && start + size <= archive.size && start % sizeof(uint64_t) == 0 &&
		    size > SELFMAG && memcmp(archive.bytes + start, ELFMAG, SELFMAG) == 0)
			return reader_of(archive.bytes + start, size);
	}
	return reader_of(archive.bytes, 0);
}
