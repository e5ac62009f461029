/* The daemon's pipeline with the kernel, the targets and the clock replaced by what a test gives it. It needs no
 * privileges. The stand-ins are linked in with --wrap (see mk/tests/replay.mk), so there is one player at a time. */
#pragma once

#include "base/log.h"
#include "kernel/map_dump.h"
#include "process/mapping.h"
#include "store/window.h"

/* Unix time less the player's time, until player_set_wall_offset(). */
#define PLAYER_WALL_OFFSET_NS (INT64_C(1700000000) * 1000000000)

/* `arguments` is ebprofd's command line, ending in NULL. The plan is made for a host with that many CPUs.
 * A time of 0 leaves the real clock; any other stands still until player_set_time(). Exits on failure. */
void player_start(char *const *arguments, unsigned cpu_count, uint64_t time_ns);
void player_stop(void);

void player_set_time(uint64_t time_ns);
void player_set_wall_offset(int64_t offset_ns);

/* What the kernel sends. Nothing is seen before player_announce(), or a cut. */
void player_add_change(const struct change *change);
void player_add_record(const void *record, size_t size);
void player_announce(void);

/* Waits until all has been taken in, and no job is left that could run. */
void player_await_idle(void);

/* What is added from now on comes between the listing of the next cut's sleepers and their being charged. */
void player_hold(void);

/* Ends a window. The dump's records are copied. */
void player_cut(const struct map_dump *dump);

/* Gives the next window, which the caller releases. False if none came in that much real time. */
bool player_await_window(uint64_t timeout_ns, struct window *ret);

/* The bytes that the pipeline has not taken yet, and how many the kernel's ring and the queue behind it would hold. */
size_t player_backlog_bytes(void);
size_t player_backlog_limit(void);

/* What targets and the kernel answer. Files are opened by their paths. A process's listings are given in turn. */
void player_answer_maps(uint32_t pid, const struct maps_listing *listing);
void player_answer_memory(uint32_t tid, uint64_t address, const void *bytes, size_t size);
void player_answer_symbol(uint64_t address, const char *text);

/* Opening this file blocks until the next call, which may give NULL. */
void player_block_file(const char *path);
/* Waits until an opening is blocked; then lets time pass for it. */
void player_await_blocked(void);
void player_spend_blocked(uint64_t time_ns);
