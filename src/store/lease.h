/* How readers tell the daemon, with no right to write, which windows it should leave alone for now.
 * A lease is a read lock on a range of the directory, whose offsets stand for Unix milliseconds. It ends when its
 * descriptor is closed, so it cannot go stale. The daemon only asks about leases, and never waits for a lock.
 * Where the file system has no such locks, there are no leases. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Take it before listing windows. Those that are listed then stay for a while after a thinned one replaces them. */
void lease_for_reading(int directory_fd);

/* Whether anyone is still reading who began before that Unix time. */
bool lease_has_readers(int directory_fd, uint64_t before_ns);

/* The windows from this one on are still to be pushed, and must not be merged with those that have been.
 * It takes the place of the descriptor's earlier lease. */
void lease_for_pushing(int directory_fd, uint64_t first_stem);

bool lease_awaits_push(int directory_fd, uint64_t stem);
