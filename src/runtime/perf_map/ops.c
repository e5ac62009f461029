/* Names JIT code from the files that runtimes write for perf. It is the fallback for every runtime. */
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "object/object.h"
#include "runtime/hotspot/flags.h"
#include "runtime/perf_map/advice.h"
#include "runtime/perf_map/frames.h"
#include "runtime/perf_map/map.h"

#define MAX_MAP_BYTES (16 * MIB)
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
#define JVM_MAX_WAIT_NS NS_PER_SECOND

struct jit {
	struct target_io *io;
	struct jit_source *source; /* NULL after a worker got stuck with it */
	struct perf_map *map;
	const struct jit_runtime *runtime;
	struct hotspot_tables jvm_tables; /* zeroes unless it is a JVM that may be asked */
	enum jit_linking linking;

	uint64_t runtime_known_ns; /* an unknown runtime is looked for again after each poll */
	uint64_t polled_ns;
	uint64_t asked_ns;
	uint64_t waited_ns;   /* for the answer to that request */
	uint64_t answered_ns; /* when the last request that was answered was made */
	bool has_skipped;
};

static void detach(struct runtime_instance *instance)
{
	struct jit *jit = instance->state;
	if (!jit)
		return;

	if (jit->source && jit->source->file.fd >= 0)
		target_io_close(jit->io, TAKE_FD(jit->source->file.fd));
	jit_source_free(jit->source);
	perf_map_free(jit->map);
	free(jit);
}

static size_t loaded_bytes(const struct runtime_instance *instance)
{
	const struct jit *jit = instance->state;
	return jit->map ? perf_map_bytes(jit->map) : 0;
}

static void unload(struct runtime_instance *instance)
{
	struct jit *jit = instance->state;

	perf_map_free(TAKE(jit->map));
	jit->polled_ns = 0;
	if (jit->source)
		jit->source->file.offset = 0;
}

static void take_chunk(struct jit *jit)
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
	perf_map_feed(jit->map, bytes, chunk->size, chunk->written_ns);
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
	source->jvm.tables = jit->jvm_tables;
	return true;
}

static void poll_source(struct jit *jit, const struct process *process, uint64_t patience_ns)
{
	jit->polled_ns = clock_monotonic_ns();
	if (!prepare_source(jit, process))
		return;

	jit->source->patience_ns = patience_ns;
	struct target_job job = {
		.pid = process->pid, .run = jit_source_poll, .abandon = jit_source_free, .data = jit->source
	};
	for (size_t i = 0; i < MAX_CHUNKS; i++) {
		bool was_asking = jit->source->asks_jvm;
		if (target_io_run(jit->io, &job)) {
			jit->source = NULL;
			return;
		}
		if (was_asking && !jit->source->asks_jvm)
			jit->answered_ns = jit->asked_ns;
		take_chunk(jit);
		if (!jit->source->chunk.has_more)
			return;
	}
}

static struct hotspot_tables find_jvm_tables(const struct runtime_instance *instance, struct mapping *library)
{
	struct object *object = instance->options->open(instance->process, library, instance->options->context);
	struct hotspot_tables tables = { 0 };
	uint64_t bias = 0;

	if (object && object_load_bias(object, library->offset, library->start, library->end, &bias))
		jvm_find_tables(object, bias, &tables);
	return tables;
}

static void find_writer(const struct runtime_instance *instance)
{
	struct jit *jit = instance->state;
	struct mapping *library = NULL;
	if (jit->runtime && (jit->runtime->files[0] || jit->runtime_known_ns == jit->polled_ns))
		return;

	jit->runtime = jit_advice_find_runtime(instance->process, &library);
	jit->runtime_known_ns = jit->polled_ns;
	jit->linking = jit->runtime->linking;
	if (!jit->runtime->is_jvm)
		return;

	struct jvm_flags flags;
	struct hotspot_tables tables = find_jvm_tables(instance, library);
	if (instance->options->may_ask)
		jit->jvm_tables = tables;
	if (tables.structs && !jvm_flags_read(instance->memory, tables, &flags) && flags.preserves_frame_pointer)
		jit->linking = JIT_LINKS_ALL;
}

/* Who the process is can be learnt only while it lives, and its map may be needed only later. */
static int attach(struct runtime_instance *instance, UNUSED const void *file, UNUSED uint64_t bias)
{
	struct jit *jit = instance->state = calloc(1, sizeof(*jit));
	if (!jit || !prepare_source(jit, instance->process))
		return -ENOMEM;

	jit->io = instance->options->io;
	struct target_job job = {
		.pid = instance->process->pid, .run = jit_source_open, .abandon = jit_source_free, .data = jit->source
	};
	if (target_io_run(jit->io, &job))
		jit->source = NULL;
	return 0;
}

static const char *look_up(const struct jit *jit, uint64_t address, uint64_t time_ns)
{
	bool is_outdated = jit->source && jit->source->file.state == JIT_FILE_OUTDATED;
	return jit->map && !is_outdated ? perf_map_find(jit->map, address, time_ns) : NULL;
}

static bool promises_frame_pointer(struct runtime_instance *instance, const struct runtime_sample *sample,
				   uint64_t address, bool at_return)
{
	const struct jit *jit = instance->state;

	find_writer(instance);
	if (at_return || jit->linking != JIT_LINKS_ALL)
		return at_return && jit->linking != JIT_LINKS_UNKNOWN;

	/* V8 gives optimized WebAssembly a frame only on the paths that need one. */
	const char *name = look_up(jit, address, sample->first_ns);
	return !name || !text_ends_with(name, "-turbofan");
}

static bool may_ask_jvm(const struct jit *jit, const struct process *process)
{
	return jit->jvm_tables.structs && jit->source && !jit->source->jvm_error && process_is_alive(process);
}

static void ask_jvm(struct jit *jit, const struct process *process)
{
	jit->asked_ns = clock_monotonic_ns();
	jit->waited_ns = 0;
	jit->source->asks_jvm = true;
	poll_source(jit, process, 0);
}

static void ask_jvm_when_due(struct jit *jit, const struct process *process)
{
	uint64_t interval_ns = MAX(JVM_MIN_INTERVAL_NS, jit->source->file.offset * JVM_NS_PER_MAP_BYTE);
	if (!jit->source->asks_jvm && clock_monotonic_ns() - jit->asked_ns >= interval_ns)
		ask_jvm(jit, process);
}

/* A JVM that does not answer is waited for once, not once for each address or window. */
static void wait_for_jvm(struct jit *jit, const struct process *process, uint64_t time_ns)
{
	while (may_ask_jvm(jit, process) && jit->answered_ns <= time_ns) {
		if (jit->source->asks_jvm && jit->waited_ns >= JVM_MAX_WAIT_NS)
			return;
		jit->waited_ns += JVM_TURN_NS;
		if (jit->source->asks_jvm)
			poll_source(jit, process, JVM_TURN_NS);
		else if (jit->asked_ns <= time_ns)
			ask_jvm(jit, process);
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

/* A JVM names its code only now and then: is_last waits for a fresh map. */
static const char *find_name(struct runtime_instance *instance, uint64_t address, uint64_t first_ns, uint64_t time_ns,
			     bool is_last)
{
	const struct process *process = instance->process;
	struct jit *jit = instance->state;

	find_writer(instance);
	if (is_poll_due(jit, time_ns, is_last))
		poll_source(jit, process, 0);

	bool is_outdated = may_ask_jvm(jit, process) && time_ns > jit->answered_ns + JVM_MAP_LIFETIME_NS;
	if (may_ask_jvm(jit, process) && (is_outdated || !look_up(jit, address, first_ns))) {
		if (!is_last) {
			ask_jvm_when_due(jit, process);
			return NULL;
		}
		wait_for_jvm(jit, process, time_ns);
	}
	return look_up(jit, address, first_ns);
}

static int name_frames(struct runtime_instance *instance, const struct runtime_sample *sample,
		       const struct runtime_stack *stack, struct runtime_stack *ret)
{
	return jit_frames_name_all(instance, find_name, sample, stack, ret);
}

static int name_late(struct runtime_instance *instance, uint64_t address, uint64_t time_ns, struct runtime_stack *ret)
{
	return jit_frames_name_late(instance, find_name, address, time_ns, ret);
}

static bool advise(const struct runtime_instance *instance, struct runtime_advice *ret)
{
	const struct jit *jit = instance->state;
	struct mapping *library = NULL;
	bool is_too_large = jit && (jit->has_skipped || (jit->map && perf_map_dropped_entries(jit->map)));

	*ret = jit_advice_give(jit_advice_find_runtime(instance->process, &library), jit ? jit->source : NULL,
			       is_too_large);
	return true;
}

const struct runtime_ops perf_map_runtime = {
	.follows_jit_code = true,
	.attach = attach,
	.detach = detach,
	.promises_frame_pointer = promises_frame_pointer,
	.splice = name_frames,
	.name = jit_frames_tidy_name,
	.name_late = name_late,
	.advise = advise,
	.bytes = loaded_bytes,
	.shed = unload,
};
