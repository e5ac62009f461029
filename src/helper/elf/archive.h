/* Libraries that are mapped straight from a zip archive, in which they are stored unpacked at the start of a page. */
#pragma once

#include <stdbool.h>

#include "base/reader.h"

bool archive_is_zip(struct reader file);

/* The ELF file in the archive that holds the byte at `offset`. It is empty if there is none. */
struct reader archive_find_member(struct reader archive, uint64_t offset);
