/* Times a window's profile more finely than by the second, with the window's events.
 *
 * The events only say when: the weights, addresses and labels stay the profile's, so the parts of a window add up to
 * exactly its total. Samples that match the same events (see matching.h) differ at most in their addresses and seconds.
 * They are laid end to end in order of time, and a range takes the stretch of them that its share of the events gives.
 */
#pragma once

#include "events/events.h"
#include "profile/period.h"

/* The events that a kind's weight was summed from, as event_query.types; 0 if it has none. */
unsigned excerpt_event_types(enum kind kind);

/* Cuts the profile down to what lies in the range, in which 0 leaves that end open. `events` are those of its window
 * alone, and finished. -ENODATA, and no change, if they do not account for its samples, as when some were dropped. */
int excerpt_cut(struct profile *profile, const struct events *events, uint64_t since_ns, uint64_t until_ns);

typedef void excerpt_visitor(struct period period, double weight, void *context);

/* Tells when each part of the profile's weight fell. It may have been filtered, but no frames may be hidden.
 * -ENODATA as above, before anything is visited. The visitor may be NULL. */
int excerpt_visit(const struct profile *profile, const struct events *events, excerpt_visitor *visitor, void *context);
