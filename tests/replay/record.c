/* Linked with the daemon's own main(), this makes an ebprofd that also writes a tape to the file in $TAPE. */
#include <err.h>
#include <string.h>

#include "account/accounts.h"
#include "base/clock.h"
#include "pipeline/intake.h"
#include "stand_ins.h"
#include "tape.h"
#include "target/maps.h"
#include "target/memory.h"

STAND_IN(programs_start);
STAND_IN(feed_take);
STAND_IN(sideband_deliver);
STAND_IN(sleepers_charge);
STAND_IN(maps_read);
STAND_IN(memory_read);
STAND_IN(programs_describe_address);

struct delivery {
	void (*apply)(const struct change *change, void *context);
	void *context;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *tape;
static int64_t wall_offset_ns;

static void put_part(const void *bytes, size_t size)
{
	static const uint64_t padding;

	if (size)
		fwrite(bytes, 1, size, tape);
	fwrite(&padding, 1, record_aligned(size) - size, tape);
}

static void put(enum tape_type type, const void *first, size_t first_bytes, const void *second, size_t second_bytes)
{
	pthread_mutex_lock(&lock);
	tape = tape ?: fopen(getenv("TAPE") ?: "", "we");
	if (!tape)
		err(EXIT_FAILURE, "cannot write the file in $TAPE");
	put_part(&(struct tape_header){ type, first_bytes, second_bytes }, sizeof(struct tape_header));
	put_part(first, first_bytes);
	put_part(second, second_bytes);
	pthread_mutex_unlock(&lock);
}

static void put_time(uint64_t time_ns)
{
	put(TAPE_TIME, &(struct tape_time){ time_ns, wall_offset_ns }, sizeof(struct tape_time), NULL, 0);
}

/* So the first time that has an offset is the start of the first window. */
void __wrap_programs_start(struct programs *programs, uint64_t start_ns)
{
	wall_offset_ns = programs_controls(programs)->wall_offset_ns;
	put_time(start_ns);
	__real_programs_start(programs, start_ns);
}

static void put_change(const struct change *change, void *context)
{
	const struct delivery *delivery = context;

	put(TAPE_CHANGE, change, sizeof(*change), change->name, change->name ? strlen(change->name) : 0);
	delivery->apply(change, delivery->context);
}

void __wrap_sideband_deliver(struct sideband *sideband, void (*apply)(const struct change *, void *), void *context)
{
	__real_sideband_deliver(sideband, put_change, &(struct delivery){ apply, context });
}

bool __wrap_feed_take(struct feed *feed, struct feed_batch *batch)
{
	if (!__real_feed_take(feed, batch))
		return false;

	put_time(clock_monotonic_ns());
	for (size_t at = 0; at < batch->bytes.count;) {
		struct feed_item item = feed_batch_item(batch, at);
		const struct message *message = item.message;
		const struct map_dump *dump = message ? &message->close.dump : NULL;
		if (item.record)
			put(TAPE_RECORD, item.record, item.next - at - feed_batch_room(0), NULL, 0);
		else if (message->closes_window)
			put(TAPE_CUT, dump, sizeof(*dump), dump->records, dump->record_bytes);
		at = item.next;
	}
	return true;
}

void __wrap_sleepers_charge(struct accounts *accounts, const struct map_dump *dump)
{
	put(TAPE_CLOSED, NULL, 0, NULL, 0);
	__real_sleepers_charge(accounts, dump);
}

int __wrap_maps_read(struct target_io *io, uint32_t pid, uint32_t tid, size_t max_bytes, struct maps_listing *ret)
{
	int err = __real_maps_read(io, pid, tid, max_bytes, ret);
	if (err)
		return err;

	ARRAY_FOREACH(mapping, ret->mappings)
		put(TAPE_MAPPING, mapping, sizeof(*mapping), mapping->path, strlen(mapping->path));
	put(TAPE_MAPS, &(struct tape_maps){ pid, *ret }, sizeof(struct tape_maps), NULL, 0);
	return 0;
}

int __wrap_memory_read(struct target_io *io, uint32_t pid, const struct memory_span *spans, size_t count, uint8_t **ret)
{
	int err = __real_memory_read(io, pid, spans, count, ret);

	for (size_t i = 0, at = 0; !err && i < count; at += spans[i++].size)
		put(TAPE_MEMORY, &spans[i], sizeof(spans[i]), *ret + at, spans[i].size);
	return err;
}

const char *__wrap_programs_describe_address(struct programs *programs, uint64_t address)
{
	const char *text = __real_programs_describe_address(programs, address);

	if (text)
		put(TAPE_SYMBOL, &address, sizeof(address), text, strlen(text));
	return text;
}
