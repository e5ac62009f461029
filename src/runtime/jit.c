#include "runtime/jit.h"

#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "object/object.h"
#include "runtime/jit_advice.h"
#include "runtime/jit_name.h"
#include "runtime/jvm_flags.h"
#include "runtime/perf_map.h"

#define MAX_MAP_BYTES (16 * MIB)
#define MAX_TOTAL_BYTES (32 * MIB)
#define MAX_CHUNKS (JIT_FILE_MAX_BACKLOG_BYTES / JIT_FILE_CHUNK_BYTES)
#define ABSENT_MAP_INTERVAL_NS NS_PER_SECOND
#define LAST_POLL_INTERVAL_NS (20 * NS_PER_MS)

/* Writing a map costs a JVM about 15 ns a byte, so this pace takes under 1% of a CPU. */
#define JVM_NS_PER_MAP_BYTE 2000
#define JVM_MIN_INTERVAL_NS (100 * NS_PER_MS)
/* An entry this much older than a sample may be of code that has since been freed. */
#define JVM_MAP_LIFETIME_NS (10 * NS_PER_SECOND)
/* Waits are taken in turns that are shorter than a worker's deadline. */
#define JVM_TURN_NS (50 * NS_PER_MS)
#define JVM_MAX_WAIT_NS (500 * NS_PER_MS)

struct jit {
	struct jit_source *source; /* NULL after a worker got stuck with it */
	struct perf_map *map;
	const struct jit_runtime *runtime;
	uint64_t jvm_structs; /* 0 unless it is a JVM that may be asked */

	uint64_t runtime_known_ns; /* an unknown runtime is looked for again after each poll */
	uint64_t polled_ns;
	uint64_t asked_ns;
	uint64_t answered_ns; /* when the last request that was answered was made */
	bool has_skipped;
};

struct jits {
	const struct runtimes_options *options;
	struct table by_serial;
};

int jits_new(const struct runtimes_options *options, struct jits **ret)
{
	struct jits *jits = malloc(sizeof(*jits));
	if (!jits)
		return -ENOMEM;

	*jits = (struct jits){ options, TABLE_OF(uint64_t, struct jit) };
	*ret = jits;
	return 0;
}

static void jit_release(struct jits *jits, struct jit *jit)
{
	if (jit->source && jit->source->file.fd >= 0)
		target_io_close(jits->options->io, TAKE_FD(jit->source->file.fd));
	jit_source_free(jit->source);
	perf_map_free(jit->map);
}

void jits_free(struct jits *jits)
{
	if (!jits)
		return;

	TABLE_FOREACH(struct jit, jit, &jits->by_serial)
		jit_release(jits, jit);
	table_release(&jits->by_serial);
	free(jits);
}

void jits_forget(struct jits *jits, const struct process *process)
{
	struct jit *jit = table_find(&jits->by_serial, &process->serial);
	if (!jit)
		return;

	jit_release(jits, jit);
	table_remove(&jits->by_serial, &process->serial);
}

static size_t jits_bytes(const struct jits *jits)
{
	size_t bytes = table_bytes(&jits->by_serial);
	TABLE_FOREACH(struct jit, jit, &jits->by_serial)
		bytes += sizeof(*jit->source) + (jit->map ? perf_map_bytes(jit->map) : 0);
	return bytes;
}

static void unload(struct jit *jit)
{
	perf_map_free(TAKE(jit->map));
	jit->polled_ns = 0;
	if (jit->source)
		jit->source->file.offset = 0;
}

void jits_shed(struct jits *jits)
{
	TABLE_FOREACH(struct jit, jit, &jits->by_serial)
		unload(jit);
}

/* Unloads the maps that were needed longest ago. */
static void keep_to_budget(struct jits *jits, const struct jit *needed)
{
	for (size_t bytes = jits_bytes(jits); bytes > MAX_TOTAL_BYTES;) {
		struct jit *oldest = NULL;
		TABLE_FOREACH(struct jit, jit, &jits->by_serial)
			if (jit != needed && jit->map && (!oldest || jit->polled_ns < oldest->polled_ns))
				oldest = jit;
		if (!oldest)
			return;
		bytes -= perf_map_bytes(oldest->map);
		unload(oldest);
	}
}

static void take_chunk(struct jits *jits, struct jit *jit)
{
	struct jit_chunk *chunk = &jit->source->chunk;
	CLEANUP(free) char *bytes = TAKE(chunk->bytes);
	if (!chunk->size)
		return;
	if (!jit->map && perf_map_new(MAX_MAP_BYTES, &jit->map)) {
		jit->source->file.offset = 0;
		return;
	}

	/* What was skipped may have replaced any entry. */
	if (chunk->skips)
		perf_map_clear(jit->map);
	if (chunk->restarts)
		perf_map_restart(jit->map, chunk->skips);
	jit->has_skipped |= chunk->skips;
	perf_map_feed(jit->map, bytes, chunk->size);
	keep_to_budget(jits, jit);
}

static bool prepare_source(struct jit *jit, const struct process *process)
{
	if (!jit->source)
		jit->source = jit_source_new(process->pid);
	if (!jit->source)
		return false;

	struct jit_source *source = jit->source;
	source->has_ended = !process_is_alive(process);
	source->roots[0] = process->tid;
	memcpy(source->roots + 1, process->ancestors, sizeof(process->ancestors));
	source->file.is_snapshot = jit->runtime && jit->runtime->is_jvm;
	source->jvm.structs = jit->jvm_structs;
	return true;
}

static void poll_source(struct jits *jits, struct jit *jit, const struct process *process, uint64_t patience_ns)
{
	jit->polled_ns = clock_monotonic_ns();
	if (!prepare_source(jit, process))
		return;

	jit->source->patience_ns = patience_ns;
	struct target_job job = { process->pid, 0, jit_source_poll, jit_source_free, jit->source };
	for (size_t i = 0; i < MAX_CHUNKS; i++) {
		bool was_asking = jit->source->asks_jvm;
		if (target_io_run(jits->options->io, &job)) {
			jit->source = NULL;
			return;
		}
		if (was_asking && !jit->source->asks_jvm)
			jit->answered_ns = jit->asked_ns;
		take_chunk(jits, jit);
		if (!jit->source->chunk.has_more)
			return;
	}
}

static uint64_t find_jvm_structs(struct jits *jits, struct process *process, struct mapping *library)
{
	struct object *object = jits->options->open(process, library, jits->options->context);
	struct object_symbol symbol;
	uint64_t bias = 0;

	if (!object || !object_load_bias(object, library->offset, library->start, library->end, &bias) ||
	    object_find_symbol(object, JVM_STRUCTS_SYMBOL, &symbol))
		return 0;
	return bias + symbol.address;
}

static struct jit *find_jit(struct jits *jits, struct process *process)
{
	struct jit *jit = table_insert(&jits->by_serial, &process->serial, NULL);
	if (!jit || (jit->runtime && (jit->runtime->files[0] || jit->runtime_known_ns == jit->polled_ns)))
		return jit;

	struct mapping *library = NULL;
	jit->runtime = jit_advice_find_runtime(process, &library);
	jit->runtime_known_ns = jit->polled_ns;
	if (jit->runtime->is_jvm && jits->options->jvm_maps)
		jit->jvm_structs = find_jvm_structs(jits, process, library);
	return jit;
}

/* Who the process is can be learnt only while it lives, and its map may be needed only later. */
void jits_see_mapping(struct jits *jits, struct process *process, const struct mapping *mapping)
{
	if (*mapping->path || table_find(&jits->by_serial, &process->serial))
		return;

	struct jit *jit = table_insert(&jits->by_serial, &process->serial, NULL);
	if (!jit || !prepare_source(jit, process))
		return;
	if (target_io_run(jits->options->io,
			  &(struct target_job){ process->pid, 0, jit_source_open, jit_source_free, jit->source }))
		jit->source = NULL;
}

static const char *look_up(const struct jit *jit, uint64_t address)
{
	return jit->map ? perf_map_find(jit->map, address) : NULL;
}

static bool may_ask_jvm(const struct jit *jit, const struct process *process)
{
	return jit->jvm_structs && jit->source && !jit->source->jvm_error && process_is_alive(process);
}

static void ask_jvm(struct jits *jits, struct jit *jit, const struct process *process)
{
	jit->asked_ns = clock_monotonic_ns();
	jit->source->asks_jvm = true;
	poll_source(jits, jit, process, 0);
}

static void ask_jvm_when_due(struct jits *jits, struct jit *jit, const struct process *process)
{
	uint64_t interval_ns = MAX(JVM_MIN_INTERVAL_NS, jit->source->file.offset * JVM_NS_PER_MAP_BYTE);
	if (!jit->source->asks_jvm && clock_monotonic_ns() - jit->asked_ns >= interval_ns)
		ask_jvm(jits, jit, process);
}

/* A JVM that does not answer is waited for once, not once for each address or window. */
static void wait_for_jvm(struct jits *jits, struct jit *jit, const struct process *process, uint64_t time_ns)
{
	while (may_ask_jvm(jit, process) && jit->answered_ns <= time_ns) {
		if (jit->source->asks_jvm && clock_monotonic_ns() - jit->asked_ns >= JVM_MAX_WAIT_NS)
			return;
		if (jit->source->asks_jvm)
			poll_source(jits, jit, process, JVM_TURN_NS);
		else if (jit->asked_ns <= time_ns)
			ask_jvm(jits, jit, process);
		else
			return;
	}
}

static bool is_poll_due(const struct jit *jit, uint64_t time_ns, bool is_last)
{
	uint64_t now_ns = clock_monotonic_ns();
	if (jit->source && jit->source->has_ended && jit->polled_ns)
		return false;
	if (is_last)
		return now_ns - jit->polled_ns >= LAST_POLL_INTERVAL_NS || time_ns > jit->polled_ns;

	bool expects_map = jit->map || (jit->source && jit->source->asks_jvm);
	return time_ns > jit->polled_ns && (expects_map || now_ns - jit->polled_ns >= ABSENT_MAP_INTERVAL_NS);
}

bool jits_name(struct jits *jits, struct process *process, uint64_t address, uint64_t time_ns, bool is_last,
	       struct runtime_name *ret)
{
	struct jit *jit = find_jit(jits, process);
	if (!jit)
		return false;
	if (is_poll_due(jit, time_ns, is_last))
		poll_source(jits, jit, process, 0);

	bool is_outdated = may_ask_jvm(jit, process) && time_ns > jit->answered_ns + JVM_MAP_LIFETIME_NS;
	if (may_ask_jvm(jit, process) && (is_outdated || !look_up(jit, address))) {
		if (!is_last) {
			ask_jvm_when_due(jits, jit, process);
			return false;
		}
		wait_for_jvm(jits, jit, process, time_ns);
	}

	const char *name = look_up(jit, address);
	if (name)
		jit_name_tidy(name, ret);
	return name;
}

struct runtime_advice jits_advise(struct jits *jits, struct process *process)
{
	struct mapping *library = NULL;
	const struct jit *jit = process ? table_find(&jits->by_serial, &process->serial) : NULL;
	bool is_too_large = jit && (jit->has_skipped || (jit->map && perf_map_dropped_entries(jit->map)));
	return jit_advice_give(jit_advice_find_runtime(process, &library), jit ? jit->source : NULL, is_too_large);
}
