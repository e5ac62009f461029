/* The socket DIR/.control, through which a reader asks the daemon to end the current window now.
 * Whoever may read DIR may ask: its owner and its group. Nothing else can be asked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/log.h"

/* The daemon's side. The writer owns it (see writer_control) and keeps its name in DIR. No call blocks. */
struct control;

int control_new(struct control **ret);
void control_free(struct control *control);
DEFINE_CLEANUP(struct control *, control_free)

/* Listens in this directory, unless it does so already. It touches the disk, and may be called from another thread. */
int control_bind(struct control *control, int directory_fd);
void control_unbind(struct control *control, int directory_fd);

/* Poll this for input. It stays the same for the life of the control. */
int control_fd(const struct control *control);

/* Call when the descriptor is readable. True means: cut a window now, then call control_answer().
 * Requests past the rate limit are refused here, and yield false. */
bool control_take_requests(struct control *control);

/* Tells all who wait that a window ended at cut_ns, the very "end_ns" of its metadata. Harmless when nobody waits. */
void control_answer(struct control *control, uint64_t cut_ns);

/* The reader's side, safe from any thread. Blocks for at most timeout_ns. The window that ends at *ret_cut_ns is on
 * disk a moment later. -EAGAIN: too many requests. -ECONNREFUSED: no daemon writes to the directory. */
int control_request_cut(const char *directory, uint64_t timeout_ns, uint64_t *ret_cut_ns, struct problem *problem);

/* Whether a daemon writes to the directory now. It is not disturbed. */
bool control_has_daemon(const char *directory);
