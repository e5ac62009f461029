#include "helper/dwarf/place.h"

#include <dwarf.h>
#include <stdio.h>

struct dwarf_place dwarf_place_of_address(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0;

	if (!row || dwarf_lineno(row, &line) || line < 0)
		return (struct dwarf_place){ 0 };
	return (struct dwarf_place){ .file = dwarf_linesrc(row, NULL, NULL), .line = line };
}

struct dwarf_place dwarf_place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined_call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files = NULL;
	Dwarf_Word file = 0;
	Dwarf_Word line = 0;

	if (dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_file, &attribute), &file) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return (struct dwarf_place){ 0 };

	dwarf_formudata(dwarf_attr(inlined_call, DW_AT_call_line, &attribute), &line);
	return (struct dwarf_place){ .file = dwarf_filesrc(files, file, NULL, NULL), .line = line };
}

bool dwarf_place_write_path(Dwarf_Die *unit, struct dwarf_place place, char *ret_path, size_t size)
{
	if (!place.file)
		return false;

	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	bool join = *place.file != '/' && directory && *directory == '/';
	int length = snprintf(ret_path, size, "%s%s%s", join ? directory : "", join ? "/" : "", place.file);
	return length > 0 && (size_t)length < size;
}
