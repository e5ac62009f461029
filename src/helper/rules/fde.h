/* The ranges of code that .eh_frame describes, which libdw does not tell. Each is a function, or a part of one. */
#pragma once

#include "base/array.h"
#include "helper/elf/image.h"

/* As in .eh_frame_hdr: where the code and its description are, relative to the index's base. */
struct fde_entry {
	int32_t start;
	int32_t description;
};

struct fde_index {
	const struct image *image;
	uint64_t base;
	const uint8_t *entries;
	size_t count;
	ARRAY(struct fde_entry) own_entries; /* for a file whose linker made no table */
};

int fde_index_init(struct fde_index *index, const struct image *image);
void fde_index_release(struct fde_index *index);

struct fde_range {
	uint64_t start;
	uint64_t end;
};

/* The range that holds the address, or else the next one. False if there is neither. */
bool fde_index_from(const struct fde_index *index, uint64_t address, struct fde_range *ret);

/* The range that holds the address. */
bool fde_index_at(const struct fde_index *index, uint64_t address, struct fde_range *ret);
