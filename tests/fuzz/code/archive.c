/* Finding a member of a zip archive. */
#include "helper/elf/archive.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t offset = 0; offset <= size; offset += size / 8 + 1) {
		struct reader member = archive_find_member(reader_of(data, size), offset);
		size_t start = member.bytes - data;
		assert(!member.size ||
		       (start <= offset && offset < start + member.size && start + member.size <= size));
	}
	return 0;
}
