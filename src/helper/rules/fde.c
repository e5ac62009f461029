#include "helper/rules/fde.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "helper/elf/sections.h"

#define TABLE_VERSION 1
#define ADDRESS_ENCODING (DW_EH_PE_pcrel | DW_EH_PE_sdata4)

/* A description begins with its length, the distance to its CIE, its code's start and its code's size. */
#define START_FIELD 8
#define SIZE_FIELD 12

static bool use_linker_table(struct fde_index *index)
{
	static const uint8_t usual_head[] = { TABLE_VERSION, ADDRESS_ENCODING, DW_EH_PE_udata4,
					      DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	uint64_t address = index->image->fde_table_address;
	struct reader table = image_read(index->image, address);

	const void *head = reader_bytes(&table, sizeof(usual_head));
	if (!address || !head || memcmp(head, usual_head, sizeof(usual_head)) != 0)
		return false;
	reader_bytes(&table, sizeof(int32_t));
	uint64_t count = reader_unsigned(&table, sizeof(uint32_t));
	const void *entries = reader_bytes(&table, count * sizeof(struct fde_entry));
	if (table.failed)
		return false;

	index->base = address;
	index->entries = entries;
	index->count = count;
	return true;
}

static bool has_usual_encoding(const unsigned char *ident, Elf_Data *data, const Dwarf_FDE *fde)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(ident, data, true, fde->CIE_pointer, &next, &entry) || !dwarf_cfi_cie_p(&entry))
		return false;
	/* Compilers put R last of the letters that carry data. */
	return strchr(entry.cie.augmentation, 'R') && entry.cie.augmentation_data_size &&
	       entry.cie.augmentation_data[entry.cie.augmentation_data_size - 1] == ADDRESS_ENCODING;
}

static int compare_entries(const void *left, const void *right)
{
	const struct fde_entry *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

static int build_table(struct fde_index *index)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(index->image->elf, NULL);
	struct section section;
	Dwarf_CFI_Entry entry;

	Elf_Data *data =
		sections_find(index->image->elf, ".eh_frame", &section) ? elf_rawdata(section.handle, NULL) : NULL;
	if (!data || !data->d_buf || data->d_size > INT32_MAX)
		return 0;

	for (Dwarf_Off offset = 0, next; !dwarf_next_cfi(ident, data, true, offset, &next, &entry); offset = next) {
		if (dwarf_cfi_cie_p(&entry) || !has_usual_encoding(ident, data, &entry.fde))
			continue;
		struct reader fields = reader_of(entry.fde.start, entry.fde.end - entry.fde.start);
		int64_t start = (int64_t)offset + START_FIELD + reader_signed(&fields, sizeof(int32_t));
		if (!reader_unsigned(&fields, sizeof(uint32_t)) || start > INT32_MAX)
			continue;
		if (ARRAY_PUSH(index->own_entries, (struct fde_entry){ (int32_t)start, (int32_t)offset }))
			return -ENOMEM;
	}
	if (index->own_entries.count)
		qsort(index->own_entries.items, index->own_entries.count, sizeof(struct fde_entry), compare_entries);

	index->base = section.header.sh_addr;
	index->entries = (const uint8_t *)index->own_entries.items;
	index->count = index->own_entries.count;
	return 0;
}

int fde_index_init(struct fde_index *index, const struct image *image)
{
	*index = (struct fde_index){ .image = image };
	return use_linker_table(index) ? 0 : build_table(index);
}

void fde_index_release(struct fde_index *index)
{
	free(index->own_entries.items);
	*index = (struct fde_index){ 0 };
}

static struct fde_entry entry_at(const struct fde_index *index, size_t position)
{
	struct fde_entry entry;
	memcpy(&entry, index->entries + position * sizeof(entry), sizeof(entry));
	return entry;
}

static struct fde_range range_at(const struct fde_index *index, size_t position)
{
	struct fde_entry entry = entry_at(index, position);
	struct reader size = image_read(index->image, index->base + entry.description + SIZE_FIELD);
	uint64_t start = index->base + entry.start;

	return (struct fde_range){ start, start + reader_unsigned(&size, sizeof(uint32_t)) };
}

bool fde_index_from(const struct fde_index *index, uint64_t address, struct fde_range *ret)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (index->base + entry_at(index, middle).start <= address)
			low = middle + 1;
		else
			high = middle;
	}

	for (size_t position = low ? low - 1 : 0; position <= low && position < index->count; position++) {
		struct fde_range range = range_at(index, position);
		if (address < range.end) {
			*ret = range;
			return true;
		}
	}
	return false;
}

bool fde_index_at(const struct fde_index *index, uint64_t address, struct fde_range *ret)
{
	struct fde_range range;

	if (!fde_index_from(index, address, &range) || range.start > address)
		return false;
	*ret = range;
	return true;
}
