#include "helper/dwarf/name.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "helper/elf/demangle.h"

#define MAX_REFERENCES 8
#define MAX_PARENTS 32

static const char *read_string(Dwarf_Die *entry, unsigned attribute_name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(entry, attribute_name, &attribute));
	return text && *text ? text : NULL;
}

/* In C a linkage name is an internal alias, such as __GI_memcpy, and the plain name is the better one. */
static const char *mangled_name(Dwarf_Die *entry)
{
	const char *name = read_string(entry, DW_AT_linkage_name) ?: read_string(entry, DW_AT_MIPS_linkage_name);
	return name && demangle_is_mangled(name) ? name : NULL;
}

/* The declaration is what stands inside the namespace or class. */
static Dwarf_Die find_declaration(Dwarf_Die entry)
{
	for (int i = 0; i < MAX_REFERENCES; i++) {
		Dwarf_Attribute reference;
		Dwarf_Die target;
		if ((!dwarf_attr(&entry, DW_AT_abstract_origin, &reference) &&
		     !dwarf_attr(&entry, DW_AT_specification, &reference)) ||
		    !dwarf_formref_die(&reference, &target))
			break;
		entry = target;
	}
	return entry;
}

/* Outermost first. Entries do not point to their parents, but a parent is the last sibling that starts before. */
static size_t find_parents(Dwarf_Die *entry, Dwarf_Die ret_parents[MAX_PARENTS])
{
	Dwarf_Die parent;

	if (!dwarf_diecu(entry, &parent, NULL, NULL))
		return 0;

	for (size_t count = 0; count < MAX_PARENTS; count++) {
		Dwarf_Die child;
		Dwarf_Die sibling;
		if (dwarf_child(&parent, &child))
			break;
		while (child.addr < entry->addr && !dwarf_siblingof(&child, &sibling) && sibling.addr <= entry->addr &&
		       sibling.addr > child.addr)
			child = sibling;
		if (child.addr == entry->addr)
			return count;
		ret_parents[count] = parent = child;
	}
	return 0;
}

static const char *unnamed_parent(int tag, const char *function)
{
	if (tag == DW_TAG_namespace)
		return "(anonymous namespace)";
	if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type && tag != DW_TAG_union_type)
		return NULL;
	return text_starts_with(function, "operator()") ? "{lambda}" : "{unnamed type}";
}

static void append(char *text, size_t size, const char *part)
{
	size_t length = strlen(text);
	snprintf(text + length, size - length, "%s%s", length ? "::" : "", part);
}

/* Works outwards. An enclosing function may be defined apart from its class, so the search goes on from its
 * declaration. */
static void write_parents(Dwarf_Die *entry, const char *function, char *ret_text, size_t size)
{
	const char *names[MAX_PARENTS];
	const char *mangled = NULL;
	Dwarf_Die parents[MAX_PARENTS];
	Dwarf_Die declaration = find_declaration(*entry);
	size_t left = find_parents(&declaration, parents);
	size_t count = 0;

	for (int step = 0; left && !mangled && step < MAX_PARENTS; step++) {
		Dwarf_Die parent = parents[--left];
		int tag = dwarf_tag(&parent);
		if (tag == DW_TAG_subprogram) {
			mangled = mangled_name(&parent);
			declaration = find_declaration(parent);
			left = mangled ? 0 : find_parents(&declaration, parents);
		}

		names[count] = read_string(&parent, DW_AT_name) ?: unnamed_parent(tag, function);
		if (names[count] && !mangled)
			function = names[count++];
	}

	*ret_text = '\0';
	if (mangled)
		demangle(mangled, ret_text, size);
	while (count)
		append(ret_text, size, names[--count]);
}

Dwarf_Die dwarf_name_origin(Dwarf_Die *entry)
{
	Dwarf_Attribute reference;
	Dwarf_Die origin;

	return dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &reference), &origin) ? origin : *entry;
}

bool dwarf_name_has_namespaces(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 || language == DW_LANG_Rust;
}

bool dwarf_name_write(Dwarf_Die *entry, bool qualify, char *ret_text, size_t size)
{
	const char *mangled = mangled_name(entry);
	const char *name = read_string(entry, DW_AT_name);

	if (!mangled && !name)
		return false;
	if (mangled || !qualify) {
		demangle(mangled ?: name, ret_text, size);
		return true;
	}

	/* GCC mangles no name for a lambda, or for what is static or in an anonymous namespace. */
	write_parents(entry, name, ret_text, size);
	if (strlen(ret_text) + strlen("::") + strlen(name) >= size)
		*ret_text = '\0';
	append(ret_text, size, name);
	return true;
}
