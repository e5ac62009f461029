/* The targets' mappings, memory and files, and the kernel's symbols, as the player was told them. */
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "kernel/kallsyms.h"
#include "player.h"
#include "stand_ins.h"
#include "target/files.h"
#include "target/maps.h"
#include "target/memory.h"

STAND_IN(maps_read);
STAND_IN(maps_process_is_gone);
STAND_IN(memory_read);
STAND_IN(files_open_mapping);
STAND_IN(files_open_in_root);
STAND_IN(kallsyms_new);

struct listed {
	uint32_t pid;
	bool is_given;
	struct maps_listing listing;
};

struct bytes {
	uint32_t tid;
	uint64_t address;
	size_t size;
	void *copy;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER;
static ARRAY(struct listed) listings;
static ARRAY(struct bytes) memory;
static struct table symbols;
static const char *blocked_path;
static struct turn *blocked_turn;

void fake_targets_release(void)
{
	ARRAY_FOREACH(listed, listings)
		maps_listing_release(&listed->listing);
	ARRAY_FOREACH(bytes, memory)
		free(bytes->copy);
	TABLE_FOREACH(char *, text, &symbols)
		free(*text);
	table_release(&symbols);
	listings.count = memory.count = 0;
}

void player_answer_maps(uint32_t pid, const struct maps_listing *listing)
{
	struct listed listed = { .pid = pid, .listing = *listing };
	uint32_t id = 0;

	memset(&listed.listing.mappings, 0, sizeof(listed.listing.mappings));
	memset(&listed.listing.paths, 0, sizeof(listed.listing.paths));
	ARRAY_FOREACH(mapping, listing->mappings) {
		struct mapping copy = *mapping;
		need(!intern_add(&listed.listing.paths, mapping->path, strlen(mapping->path) + 1, &id));
		copy.path = intern_get(&listed.listing.paths, id);
		need(!ARRAY_PUSH(listed.listing.mappings, copy));
	}
	pthread_mutex_lock(&lock);
	need(!ARRAY_PUSH(listings, listed));
	pthread_mutex_unlock(&lock);
}

int __wrap_maps_read(UNUSED struct target_io *io, uint32_t pid, UNUSED uint32_t tid, UNUSED size_t max_bytes,
		     struct maps_listing *ret)
{
	int err = -ESRCH;

	*ret = (struct maps_listing){ .start_ns = clock_monotonic_ns(), .end_ns = clock_monotonic_ns() };
	pthread_mutex_lock(&lock);
	ARRAY_FOREACH(listed, listings) {
		if (!err || listed->pid != pid || TAKE_OR(listed->is_given, true))
			continue;
		*ret = TAKE_OR(listed->listing, (struct maps_listing){ .start_ns = 0 });
		err = 0;
	}
	pthread_mutex_unlock(&lock);
	return err;
}

bool __wrap_maps_process_is_gone(UNUSED uint32_t pid)
{
	return false;
}

void player_answer_memory(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
	struct bytes kept = { tid, address, size, malloc(size + 1) };

	memcpy(kept.copy, bytes, size);
	pthread_mutex_lock(&lock);
	need(!ARRAY_PUSH(memory, kept));
	pthread_mutex_unlock(&lock);
}

/* Later answers cover earlier ones. */
static void fill(const struct memory_span *span, uint8_t *into)
{
	ARRAY_FOREACH(bytes, memory) {
		uint64_t from = MAX(bytes->address, span->address),
			 to = MIN(bytes->address + bytes->size, span->address + span->size);
		if (bytes->tid == span->tid && from < to)
			memcpy(into + (from - span->address), (uint8_t *)bytes->copy + (from - bytes->address),
			       to - from);
	}
}

int __wrap_memory_read(UNUSED struct target_io *io, UNUSED uint32_t pid, const struct memory_span *spans, size_t count,
		       uint8_t **ret)
{
	size_t size = 1;

	for (size_t i = 0; i < count; i++)
		size += spans[i].size;
	*ret = calloc(1, size);
	pthread_mutex_lock(&lock);
	for (size_t i = 0, at = 0; i < count; at += spans[i++].size)
		fill(&spans[i], *ret + at);
	pthread_mutex_unlock(&lock);
	return 0;
}

void player_block_file(const char *path)
{
	pthread_mutex_lock(&lock);
	blocked_path = path;
	pthread_cond_broadcast(&has_changed);
	pthread_mutex_unlock(&lock);
}

void player_await_blocked(void)
{
	pthread_mutex_lock(&lock);
	while (!blocked_turn)
		pthread_cond_wait(&has_changed, &lock);
	pthread_mutex_unlock(&lock);
}

void player_spend_blocked(uint64_t time_ns)
{
	pthread_mutex_lock(&lock);
	turn_spend(blocked_turn, time_ns);
	pthread_mutex_unlock(&lock);
	player_set_time(clock_monotonic_ns() + time_ns);
}

static bool is_blocked(const char *path)
{
	return blocked_path && strcmp(blocked_path, path) == 0;
}

static void wait_while_blocked(struct turn *turn, const char *path)
{
	pthread_mutex_lock(&lock);
	bool waits = is_blocked(path);
	if (waits) {
		turn_give_up(turn);
		blocked_turn = turn;
		pthread_cond_broadcast(&has_changed);
		while (is_blocked(path))
			pthread_cond_wait(&has_changed, &lock);
		blocked_turn = NULL;
	}
	pthread_mutex_unlock(&lock);
	if (waits)
		turn_take(turn);
}

int __wrap_files_open_mapping(struct target_io *io, UNUSED const struct process *process, const struct mapping *mapping,
			      struct opened_file *ret)
{
	wait_while_blocked(target_io_turn(io), mapping->path);
	return files_open_beneath(io, "/", mapping->path, ret);
}

int __wrap_files_open_in_root(struct target_io *io, UNUSED const struct process *process,
			      UNUSED const struct mapping *mapping, const char *path, struct opened_file *ret)
{
	return files_open_beneath(io, "/", path, ret);
}

void player_answer_symbol(uint64_t address, const char *text)
{
	pthread_mutex_lock(&lock);
	if (!symbols.count)
		symbols = TABLE_OF(uint64_t, char *);

	char **slot = table_insert(&symbols, &address, NULL);
	*slot = *slot ?: strdup(text);
	pthread_mutex_unlock(&lock);
}

static const char *describe(uint64_t address, UNUSED void *context)
{
	pthread_mutex_lock(&lock);
	char **slot = symbols.count ? table_find(&symbols, &address) : NULL;
	const char *text = slot ? *slot : NULL;
	pthread_mutex_unlock(&lock);
	return text;
}

/* Whether addresses are shown is read from a folder's `kallsyms`, and they are hidden from a user with no privileges.
 */
int __wrap_kallsyms_new(UNUSED const char *directory, UNUSED kallsyms_describer *real, UNUSED void *context,
			struct kallsyms **ret)
{
	char folder[] = "/tmp/ebprofd-replay-XXXXXX", path[sizeof(folder) + sizeof("/kallsyms")];

	need(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/kallsyms", folder);
	FILE *file = fopen(path, "we");
	need(file && fputs("1 T _text\n", file) >= 0 && !fclose(file));
	int err = __real_kallsyms_new(folder, describe, NULL, ret);
	need(!unlink(path) && !rmdir(folder));
	return err;
}
