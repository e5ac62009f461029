#include "process/mapping.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define DELETED " (deleted)"

void maps_listing_release(struct maps_listing *listing)
{
	free(listing->mappings.items);
	intern_release(&listing->paths);
	*listing = (struct maps_listing){ 0 };
}

size_t mapping_path_length(const char *name, uint64_t inode)
{
	static const char *const shared_memory[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV" };

	if (!inode || name[0] != '/')
		return !inode && strcmp(name, "[vdso]") == 0 ? strlen(name) : 0;
	for (size_t i = 0; i < LENGTH(shared_memory); i++)
		if (text_starts_with(name, shared_memory[i]))
			return 0;
	return strlen(name) - (text_ends_with(name, DELETED) ? strlen(DELETED) : 0);
}

bool mapping_agrees(const struct mapping *a, const struct mapping *b)
{
	if (!a->path[0] || !b->path[0])
		return a->path[0] == b->path[0];

	/* On overlayfs and btrfs, perf and /proc differ in the device and in the inode's high bits. */
	return a->start - a->offset == b->start - b->offset && (uint32_t)a->file.inode == (uint32_t)b->file.inode &&
	       strcmp(a->path, b->path) == 0;
}

bool mapping_is_loader(const struct mapping *mapping)
{
	const char *name = text_base_name(mapping->path);

	return text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-musl") ||
	       text_starts_with(name, "ld-2.");
}

bool mapping_is_permanent(const struct mapping *mapping)
{
	const char *name = text_base_name(mapping->path);

	return mapping->is_program || mapping_is_loader(mapping) || text_starts_with(name, "[vdso]") ||
	       text_starts_with(name, "libc.so.");
}

bool mapping_may_be_huge_copy(const struct mapping *mapping)
{
	return (mapping->start | mapping->end) % HUGE_PAGE_BYTES == 0 &&
	       (!mapping->path[0] || text_starts_with(text_base_name(mapping->path), "libhugetlbfs.tmp."));
}
