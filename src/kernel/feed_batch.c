#include "kernel/feed_batch.h"

#include <string.h>

#include "kernel/records.h"

struct entry {
	size_t record_bytes;
	void *message;
};

size_t feed_batch_room(size_t record_bytes)
{
	return sizeof(struct entry) + record_aligned(record_bytes);
}

void feed_batch_append(struct feed_batch *batch, const void *record, size_t size, void *message)
{
	unsigned char *at = batch->bytes.items + batch->bytes.count;

	memcpy(at, &(struct entry){ size, message }, sizeof(struct entry));
	if (size)
		memcpy(at + sizeof(struct entry), record, size);
	batch->bytes.count += feed_batch_room(size);
}

struct feed_item feed_batch_item(const struct feed_batch *batch, size_t position)
{
	const struct entry *entry = (const struct entry *)(batch->bytes.items + position);

	return (struct feed_item){ entry->message ? NULL : entry + 1, entry->message,
				   position + feed_batch_room(entry->record_bytes) };
}
