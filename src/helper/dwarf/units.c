#include "helper/dwarf/units.h"

#include "base/table.h"
#include "base/units.h"
#include "helper/dwarf/scopes.h"
#include "helper/elf/sections.h"

#define LIBDW_BYTES_PER_UNIT KIB
#define MAX_UNITS 50000
#define MAX_RANGES (1 << 20)
#define ARANGES_VERSION 2

void dwarf_units_release(struct dwarf_units *units)
{
	ranges_release(&units->ranges);
}

void dwarf_units_restart(struct dwarf_units *units)
{
	units->known_end = 0;
	units->known_count = 0;
}

size_t dwarf_units_bytes(const struct dwarf_units *units)
{
	return ranges_bytes(&units->ranges) + units->known_count * LIBDW_BYTES_PER_UNIT;
}

static int add_range(struct dwarf_units *units, uint64_t start, uint64_t end, Dwarf_Off unit)
{
	if (units->ranges.list.count >= MAX_RANGES)
		return -EFBIG;
	return dwarf_scopes_is_discarded(start) ? 0 : ranges_add(&units->ranges, start, end, unit);
}

static int read_listed_unit(struct dwarf_units *units, struct reader *list)
{
	size_t list_start = list->position;
	uint64_t length = reader_unsigned(list, sizeof(uint32_t));
	size_t offset_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	if (length == UINT32_MAX)
		length = reader_unsigned(list, offset_size);

	size_t header_size = list->position - list_start;
	const void *bytes = reader_bytes(list, length);
	struct reader set = reader_of(bytes, bytes ? length : 0);
	uint64_t version = reader_unsigned(&set, sizeof(uint16_t));
	Dwarf_Off unit = reader_unsigned(&set, offset_size);
	size_t address_size = reader_unsigned(&set, 1);
	if (version != ARANGES_VERSION || !address_size || reader_unsigned(&set, 1))
		return 0;

	reader_bytes(&set, -(header_size + set.position) % (2 * address_size));
	while (reader_left(&set) && !set.failed) {
		uint64_t start = reader_unsigned(&set, address_size);
		int err = add_range(units, start, start + reader_unsigned(&set, address_size), unit);
		if (err)
			return err;
	}
	return 0;
}

/* Not dwarf_getaranges(), which visits every unit at once. */
static int read_listed(struct dwarf_units *units)
{
	struct reader list = sections_read(dwarf_getelf(units->dwarf), ".debug_aranges");
	int err = 0;

	while (!err && reader_left(&list) && !list.failed)
		err = read_listed_unit(units, &list);
	ranges_sort(&units->ranges);
	return err;
}

static int open_known(struct dwarf_units *units, Dwarf_Off offset, struct dwarf_unit *ret)
{
	Dwarf_Off end = 0;
	size_t header_size = 0;

	if (dwarf_nextcu(units->dwarf, offset, &end, &header_size, NULL, NULL, NULL))
		return -ENOENT;
	if (end <= offset || !dwarf_offdie(units->dwarf, offset + header_size, &ret->entry))
		return -EBADMSG;
	ret->size = end - offset;
	return 0;
}

/* libdw reads the header of every earlier unit first. Leading it through them lets its records be counted. */
static int open_in_order(struct dwarf_units *units, Dwarf_Off offset, struct dwarf_unit *ret)
{
	while (units->known_end <= offset) {
		Dwarf_Off start = units->known_end;
		int err = units->known_count < MAX_UNITS ? open_known(units, start, ret) : -EFBIG;
		if (err)
			return err;

		units->known_end += ret->size;
		units->known_count++;
	}
	return open_known(units, offset, ret);
}

int dwarf_units_open(struct dwarf_units *units, Dwarf_Off offset, struct dwarf_unit *ret)
{
	int err = open_in_order(units, offset, ret);
	return err == -ENOENT ? -EBADMSG : err;
}

static int read_unit_ranges(struct dwarf_units *units, Dwarf_Die *entry, Dwarf_Off unit)
{
	Dwarf_Addr base = 0;
	Dwarf_Addr start = 0;
	Dwarf_Addr end = 0;
	ptrdiff_t next = 0;
	int err = 0;

	while (!err && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0)
		err = add_range(units, start, end, unit);
	return err;
}

/* Clang lists no unit in .debug_aranges, so a program built by two compilers lists only some. */
static int read_unlisted(struct dwarf_units *units)
{
	CLEANUP(table_release) struct table listed = TABLE_OF(uint64_t, bool);
	ARRAY_FOREACH(range, units->ranges.list)
		if (!table_insert(&listed, &range->value, NULL))
			return -ENOMEM;

	struct dwarf_unit unit = { 0 };
	int err = 0;
	dwarf_units_restart(units);
	for (Dwarf_Off offset = 0; !err; offset += unit.size) {
		err = open_in_order(units, offset, &unit);
		if (!err && !table_find(&listed, &offset))
			err = read_unit_ranges(units, &unit.entry, offset);
	}

	ranges_sort(&units->ranges);
	return err == -ENOENT ? 0 : err;
}

int dwarf_units_find(struct dwarf_units *units, uint64_t address, Dwarf_Off *ret_offset)
{
	int err = units->listed_read ? 0 : read_listed(units);
	units->listed_read = true;

	if (!err && !units->all_read && !ranges_find(&units->ranges, address)) {
		units->all_read = true;
		err = read_unlisted(units);
	}

	const struct range *range = ranges_find(&units->ranges, address);
	if (err || !range)
		return err ?: -ENOENT;

	*ret_offset = range->value;
	return 0;
}

int dwarf_units_find_last(struct dwarf_units *units, Dwarf_Off *ret_offset)
{
	/* No unit claims address 0, so all are read in the search for it. */
	int err = dwarf_units_find(units, 0, ret_offset);

	*ret_offset = 0;
	ARRAY_FOREACH(range, units->ranges.list)
		*ret_offset = MAX(*ret_offset, range->value);
	return err == -ENOENT ? 0 : err;
}
