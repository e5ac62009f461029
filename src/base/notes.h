/* Sentences for the user on what limits a result. Each is kept once, in the order in which they came.
 * A zeroed list is empty. It has no lock of its own. */
#pragma once

#include "base/cleanup.h"
#include "base/intern.h"

/* The last place in a full list is taken by a note that says so. */
#define MAX_NOTES 256

struct notes {
	struct intern texts;
};

void notes_release(struct notes *notes);

static inline void notes_release_cleanup(struct notes *notes)
{
	notes_release(notes);
}

/* The text is made printable, since it may quote a name from a process. Returns 0 or -ENOMEM. */
int notes_add(struct notes *notes, const char *format, ...) PRINTF(2);

/* Adds each note of `from`. Returns 0 or -ENOMEM. */
int notes_copy(struct notes *into, const struct notes *from);

/* Likewise, and then empties `from`. After a failure `from` is as it was, so a later call can pass the rest on. */
int notes_move(struct notes *into, struct notes *from);

static inline size_t notes_count(const struct notes *notes)
{
	return intern_count(&notes->texts);
}

static inline const char *notes_get(const struct notes *notes, size_t index)
{
	return intern_get(&notes->texts, index);
}
