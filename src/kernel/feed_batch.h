/* Records and messages in one buffer, in the order in which they came. A zeroed one is empty. */
#pragma once

#include "base/array.h"

struct feed_batch {
	ARRAY(unsigned char) bytes;
};

struct feed_item {
	/* One of these is set. */
	const void *record;
	void *message;
	/* Where the next item begins. */
	size_t next;
};

/* The most room that a record of this size takes. */
size_t feed_batch_room(size_t record_bytes);

/* Adds a record, or else a message, for which room has been reserved. */
void feed_batch_append(struct feed_batch *batch, const void *record, size_t size, void *message);

/* The first item is at 0, and the last ends at bytes.count. */
struct feed_item feed_batch_item(const struct feed_batch *batch, size_t position);
