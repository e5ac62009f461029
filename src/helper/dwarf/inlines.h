/* Inlined calls, files and lines from the DWARF of one file. A unit is decoded when an address first falls in it,
 * within a budget of memory and time. */
#pragma once

#include "helper/dwarf/split_files.h"
#include "helper/names/names.h"

struct inlines;

/* supplement may be NULL. The Elfs must outlive the result.
 * -EFBIG: over the memory budget. -ETIME: the time budget is spent for now. -EBADMSG: damaged. */
int inlines_open(Elf *elf, Elf *supplement, const struct names_options *options, struct inlines **ret);
void inlines_free(struct inlines *inlines);
DEFINE_CLEANUP(struct inlines *, inlines_free)

/* As names_lookup(), but the last frame's function may be NULL. Fails as inlines_open() does, and with -ENOENT
 * where DWARF says nothing. */
int inlines_lookup(struct inlines *inlines, uint64_t address, struct names_frames *ret);

/* Works until that time at replacing sections that were inflated by a digest of them, which changes no answer. Returns
 * whether nothing is left to do. */
bool inlines_digest(struct inlines *inlines, uint64_t until_ns);

/* A lookup in a unit whose .dwo file is not attached gives its line and no inlines, and adds the file to these. */
struct split_files *inlines_split_files(struct inlines *inlines);

/* Whether a lookup has needed such a file after it was asked for in vain. */
bool inlines_lacks_split_file(const struct inlines *inlines);
