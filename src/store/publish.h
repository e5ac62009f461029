/* Puts a window's files in their place: each whole or not at all, the metadata last, and never over another file. */
#pragma once

#include "store/directory.h"
#include "store/window.h"

/* Whether files can be made in the directory, and in the folder for today if there is one. */
int publish_probe(const struct directory *directory, uint64_t now_ns);

/* If the window's name is taken, as after the clock was set back, it gets the next free millisecond.
 * A failure leaves nothing behind. */
int publish_window(const struct directory *directory, const struct window *window, bool gzip, uint64_t *ret_stem);

/* Likewise, under a name just after that of the first window in it. -EEXIST if none of those is free. */
int publish_thinned(const struct directory *directory, const struct window *window, bool gzip, uint64_t *ret_stem);
