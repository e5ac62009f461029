/* Tells struct processes what happened, as perf and /proc would. */
#pragma once

#include <string.h>

#include "base/units.h"
#include "process/process.h"
#include "unit.h"

#define PAGE 0x1000
#define PARENT 100
#define CHILD 200
#define ROOMY_BYTES (64 * MIB)

static inline struct processes *new_processes(size_t max_bytes)
{
	struct processes *processes = NULL;

	assert_int_equal(processes_new(max_bytes, &(struct processes_hooks){ 0 }, &processes), 0);
	return processes;
}

static inline void tell(struct processes *processes, enum change_type type, uint32_t pid, uint64_t time_ns)
{
	processes_apply(
		processes,
		&(struct change){ .type = type, .pid = pid, .tid = pid, .parent_pid = PARENT, .time_ns = time_ns });
}

static inline void tell_gap(struct processes *processes, uint64_t start_ns, uint64_t end_ns)
{
	processes_apply(processes,
			&(struct change){ .type = CHANGE_GAP, .time_ns = start_ns, .size = end_ns - start_ns });
}

static inline uint64_t inode_of(const char *path)
{
	uint32_t inode = 1;

	for (const char *at = path; *at; at++)
		inode = inode * 131 + *at;
	return path[0] == '/' ? inode : 0;
}

/* "" is memory that is no file. */
static inline void tell_range(struct processes *processes, uint32_t pid, uint64_t time_ns, uint64_t start,
			      uint64_t size, const char *path)
{
	processes_apply(processes,
			&(struct change){
				CHANGE_MAP, pid, pid, 0, time_ns, start, size, 0, { .inode = inode_of(path) }, path });
}

static inline void tell_map(struct processes *processes, uint32_t pid, uint64_t time_ns, uint64_t page,
			    const char *path)
{
	tell_range(processes, pid, time_ns, page * PAGE, PAGE, path);
}

static inline struct process *sample(struct processes *processes, uint32_t pid, uint64_t time_ns)
{
	return processes_see(processes,
			     &(struct sampled_task){ .pid = pid, .tid = pid, .time_ns = time_ns, .start_ns = 1 });
}

/* "?" if nothing is known. */
static inline const char *path_at(struct processes *processes, uint32_t pid, uint64_t time_ns, uint64_t page)
{
	const struct process *process = processes_find(processes, pid, time_ns);
	const struct mapping *mapping = process ? process_find_mapping(process, page * PAGE + 1, time_ns) : NULL;

	return mapping ? mapping->path : "?";
}

/* Page N of the process has paths[N], or nothing if that is NULL. */
static inline bool tell_maps(struct processes *processes, uint32_t pid, uint64_t time_ns, const char *const *paths,
			     size_t count)
{
	CLEANUP(maps_listing_release) struct maps_listing listing = { .start_ns = time_ns, .end_ns = time_ns };

	for (size_t page = 0; page < count; page++) {
		if (!paths[page])
			continue;
		struct mapping mapping = { .start = page * PAGE,
					   .end = (page + 1) * PAGE,
					   .seen_ns = time_ns,
					   .file.inode = inode_of(paths[page]),
					   .path = paths[page] };
		assert_int_equal(ARRAY_PUSH(listing.mappings, mapping), 0);
	}
	return processes_add_maps(processes, processes_find(processes, pid, time_ns), &listing);
}

#define TELL_MAPS(processes, pid, time_ns, ...)                                                                        \
	tell_maps(processes, pid, time_ns, (const char *[]){ __VA_ARGS__ }, LENGTH(((const char *[]){ __VA_ARGS__ })))
