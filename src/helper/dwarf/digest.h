/* The functions and inlined calls of a whole file, with their names. It answers all that its DWARF would but for lines,
 * in about a third of the memory. A zeroed one is empty. */
#pragma once

#include "base/intern.h"
#include "helper/dwarf/scopes.h"
#include "helper/dwarf/units.h"
#include "helper/names/names.h"

struct dwarf_digest {
	/* In place of its entry, each scope has the number of its name. */
	struct dwarf_scopes scopes;
	struct intern names;
	Dwarf_Off next_unit;
};

void dwarf_digest_release(struct dwarf_digest *digest);
size_t dwarf_digest_bytes(const struct dwarf_digest *digest);

/* Adds units until that time on the monotonic clock, and at least one. -EAGAIN: more are left. After any other error
 * the digest is of no use; -ENOTSUP says that a unit is in a split file. */
int dwarf_digest_continue(struct dwarf_digest *digest, struct dwarf_units *units, uint64_t until_ns);

/* As inlines_lookup(), once every unit has been added. */
int dwarf_digest_lookup(const struct dwarf_digest *digest, uint64_t address, struct names_frames *ret);
