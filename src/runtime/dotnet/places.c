#include "runtime/dotnet/places.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/dotnet/method.h"

#define MAX_KNOWN_BYTES (8 * MIB)
/* For one sample. */
#define MAX_LOOKUPS 512
/* Where the runtime keeps all code that it makes, unless W^X is turned off. */
#define OWN_CODE_PATH "/memfd:doublemapper"
#define IMAGE_ENDING ".dll"

struct dotnet_known {
	struct dotnet_function function;
	/* By this time its heap or image was there. */
	uint64_t since_ns;
	char name[];
};

struct lookup {
	pid_t tid;
	struct dotnet_runtime runtime;
	uint64_t address;
	uint64_t range;
	struct dotnet_function function;
	char name[DOTNET_NAME_BYTES];
};

/* The runtime's code that is in none of its ranges, such as its copy of the write barrier. It is not kept, since some
 * of it is freed. */
static const struct dotnet_function helper = { .kind = DOTNET_CODE_STUB };

void dotnet_places_forget(struct dotnet_places *places)
{
	ARRAY_FOREACH(known, places->known)
		free(*known);
	free(TAKE(places->known.items));
	free(TAKE(places->passing));
	table_release(&places->ranges);
	places->known.count = places->known.capacity = places->bytes = 0;
}

/* The first that ends after the address. */
static size_t index_of(const struct dotnet_places *places, uint64_t address)
{
	size_t low = 0, high = places->known.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (places->known.items[middle]->function.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool holds(const struct dotnet_function *function, uint64_t address)
{
	return address >= function->start && address < function->end;
}

static const struct dotnet_known *recall(const struct dotnet_places *places, uint64_t address)
{
	size_t index = index_of(places, address);
	return index < places->known.count && holds(&places->known.items[index]->function, address)
		       ? places->known.items[index]
		       : NULL;
}

static const struct dotnet_known *keep(struct dotnet_places *places, const struct lookup *lookup)
{
	size_t size = sizeof(struct dotnet_known) + strlen(lookup->name) + 1;

	if (places->bytes > MAX_KNOWN_BYTES)
		dotnet_places_forget(places);
	free(TAKE(places->passing));
	struct dotnet_known *known = places->passing = calloc(1, size);
	if (!known)
		return NULL;

	known->function = lookup->function;
	memcpy(known->name, lookup->name, size - sizeof(*known));
	if (known->function.is_freeable)
		return known;

	bool is_new = false;
	uint64_t *since_ns = table_insert(&places->ranges, &lookup->range, &is_new);
	if (!since_ns || ARRAY_RESERVE(places->known, 1))
		return NULL;
	known->since_ns = *since_ns = is_new ? clock_monotonic_ns() : *since_ns;

	size_t index = index_of(places, lookup->address);
	struct dotnet_known **items = places->known.items;
	memmove(items + index + 1, items + index, (places->known.count++ - index) * sizeof(void *));
	places->bytes += size + sizeof(void *);
	return items[index] = TAKE(places->passing);
}

static int run_lookup(void *data)
{
	struct lookup *lookup = data;
	struct direct_reader memory = direct_reader_of(lookup->tid);

	lookup->function = dotnet_find_function(&memory.reader, &lookup->runtime, lookup->address, &lookup->range);
	if (!lookup->function.method ||
	    !dotnet_method_name(&memory.reader, &lookup->runtime.version, lookup->function.method, lookup->name))
		lookup->name[0] = '\0';
	/* The process may have ended halfway. */
	if (!target_read_word(&memory.reader, lookup->runtime.table))
		return -ESRCH;
	return lookup->function.kind != DOTNET_CODE_UNKNOWN ? 0 : lookup->range ? -ESTALE : -ENOENT;
}

static int look_up(struct runtime_instance *instance, uint64_t address, bool only_methods,
		   const struct dotnet_known **ret)
{
	const struct process *process = instance->process;
	struct dotnet_places *places = instance->state;

	if (!process_is_alive(process))
		return -ESRCH;

	CLEANUP(free) struct lookup *lookup = malloc(sizeof(*lookup));
	if (!lookup)
		return -ENOMEM;

	*lookup = (struct lookup){ (pid_t)(process->leader_exit_ns ? process->tid : process->pid), places->runtime,
				   .address = address };
	int err = target_io_run(
		instance->options->io,
		&(struct target_job){ .pid = process->pid, .run = run_lookup, .abandon = free, .data = lookup });
	if (err == -ETIMEDOUT)
		lookup = NULL;
	if (err || (only_methods && !lookup->name[0]))
		return err ?: -ENOENT;

	places->learnt_ns = clock_monotonic_ns();
	*ret = keep(places, lookup);
	return *ret ? 0 : -ENOMEM;
}

bool dotnet_may_hold_methods(const struct mapping *mapping)
{
	return !mapping->path[0] || text_starts_with(mapping->path, OWN_CODE_PATH) ||
	       text_ends_with(mapping->path, IMAGE_ENDING);
}

bool dotnet_places_have(const struct dotnet_places *places, uint64_t address)
{
	return recall(places, address);
}

void dotnet_places_learn(struct runtime_instance *instance, uint64_t address)
{
	const struct dotnet_known *known;

	look_up(instance, address, true, &known);
}

/* A note that could not be filled in has only the word itself, which is one more than a caller's address. */
static const struct dotnet_note *find_note(const struct dotnet_record *record, size_t bytes, uint64_t address)
{
	const struct dotnet_note *nearest = NULL;

	for (size_t i = 0; i < (bytes - sizeof(*record)) / sizeof(*record->notes); i++) {
		const struct dotnet_function *function = &record->notes[i].function;
		if (holds(function, address))
			return &record->notes[i];
		if (function->kind != DOTNET_CODE_METHOD && function->start == address + 1)
			nearest = &record->notes[i];
	}
	return nearest;
}

int dotnet_places_find(struct runtime_instance *instance, const struct runtime_sample *sample, uint64_t address,
		       const struct mapping *mapping, struct dotnet_place *ret)
{
	struct reader bytes = runtime_record(instance, sample);
	const struct dotnet_record *record = bytes.size >= sizeof(*record) ? (const void *)bytes.bytes : NULL;
	const struct dotnet_note *note = record ? find_note(record, bytes.size, address) : NULL;
	if (note) {
		*ret = (struct dotnet_place){ &note->function,
					      memchr(note->name, '\0', sizeof(note->name)) ? note->name : "" };
		return note->function.kind == DOTNET_CODE_UNKNOWN ? -ESTALE : 0;
	}

	struct dotnet_places *places = instance->state;
	if (TAKE_OR(places->sample_ns, sample->time_ns) != sample->time_ns)
		places->lookups = 0;

	const struct dotnet_known *known = recall(places, address);
	int err = known ? 0 : ++places->lookups > MAX_LOOKUPS ? -E2BIG : look_up(instance, address, false, &known);
	bool is_vouched = sample->sleeper_tid || (record && record->is_complete);
	if (err == -ENOENT && is_vouched && text_starts_with(mapping->path, OWN_CODE_PATH)) {
		*ret = (struct dotnet_place){ &helper, "" };
		return 0;
	}
	if (err)
		return err;

	/* Code that stays may have taken the place of a heap that was freed since the sample. It has not if the walker
	 * found no such heap there, if it was there before, or if a file was: precompiled code is never collectible.
	 * And nothing is freed while it is on the stack of a thread that still sleeps. */
	bool was_permanent =
		is_vouched || known->since_ns <= sample->first_ns || text_ends_with(mapping->path, IMAGE_ENDING);
	*ret = (struct dotnet_place){ &known->function, known->name };
	return sample->sleeper_tid || (was_permanent && !known->function.is_freeable) ? 0 : -ESTALE;
}
