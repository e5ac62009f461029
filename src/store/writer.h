/* Writes windows to a profile directory from a thread of its own, so that no disk can stall collection.
 * While the disk fails, windows wait in bounded memory, merged if need be. The thread logs such trouble, and its end.
 */
#pragma once

#include "base/log.h"
#include "store/control.h"
#include "store/window.h"

#define WRITER_DEFAULT_WAITING_BYTES (16 * MIB)

struct writer_settings {
	bool gzip;
	uint64_t keep_ns;         /* 0: no limit */
	uint64_t max_bytes;       /* 0: no limit */
	size_t max_waiting_bytes; /* 0: the default */
	bool thins;
};

struct writer_status {
	uint64_t written;       /* windows handed in that are on disk, alone or merged */
	uint64_t waiting;       /* those that are not */
	size_t waiting_bytes;   /* and the memory they hold */
	char last_stem[48];     /* the newest on disk, as "2026-12-25/20261225T074000.000Z"; "" if none */
	struct problem trouble; /* why writing fails now; "" if it does not */
};

struct writer;

/* Creates the directory if need be, locks it, proves that it can be written, and opens the control socket.
 * -EBUSY if another daemon writes there. The thread blocks every signal. */
int writer_open(const char *path, const struct writer_settings *settings, struct writer **ret, struct problem *problem);

/* Takes what the window holds and leaves it empty. It never waits for the disk and cannot fail. */
void writer_submit(struct writer *writer, struct window *window);

/* For windows written from now on. Retention is applied at once. */
void writer_configure(struct writer *writer, const struct writer_settings *settings);

struct writer_status writer_status(struct writer *writer);

/* Valid until the writer is freed. */
struct control *writer_control(struct writer *writer);

/* Waits until every window is on disk, for at most timeout_ns, and less if the disk plainly refuses.
 * On failure the problem says how much is not written, and why. */
int writer_flush(struct writer *writer, uint64_t timeout_ns, struct problem *problem);

/* Flush first: what still waits is dropped. A thread that is stuck in the kernel is left behind. */
void writer_free(struct writer *writer);
DEFINE_CLEANUP(struct writer *, writer_free)
