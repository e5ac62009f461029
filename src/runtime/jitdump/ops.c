/* Names JIT code from a jit-PID.dump file. A runtime maps its dump as code, so that profilers learn where it is.
 *
 * Runtimes write the dump through a buffer, so its newest records are often missing. A sample is therefore named at
 * once only if the dump has a later record. The others wait until their window ends. */
#include <string.h>

#include "base/text.h"
#include "runtime/jitdump/records.h"
#include "runtime/perf_map/advice.h"
#include "runtime/perf_map/frames.h"
#include "runtime/perf_map/pace.h"
#include "target/files.h"

#define MAX_MAP_BYTES (16 * MIB)
#define PIECE_BYTES MIB
#define MAX_PIECES_AT_ONCE 64
#define SEARCH_INTERVAL_NS NS_PER_SECOND
#define POLL_INTERVAL_NS (20 * NS_PER_MS)

struct jitdump {
	int fd; /* or -1 */
	uint64_t searched_ns;
	uint64_t polled_ns;
	bool is_behind; /* the last poll did not reach the end of the file */
	struct read_pace pace;
	struct jitdump_parser parser;
	struct perf_map *map;
};

struct read_job {
	int fd;
	uint64_t offset;
	size_t size;
	uint8_t bytes[PIECE_BYTES];
};

struct search {
	const struct process *process;
	const struct mapping *found;
};

/* A fork has its parent's dump mapped, which does not describe the code that the fork makes. */
static void match_mapping(struct mapping *mapping, void *context)
{
	struct search *search = context;
	const char *name = text_base_name(mapping->path);

	if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump") &&
	    mapping->from_ns >= search->process->from_ns)
		search->found = mapping;
}

static void open_dump(const struct runtime_instance *instance, struct jitdump *dump, uint64_t now_ns)
{
	struct search search = { instance->process, NULL };
	struct opened_file file;

	dump->searched_ns = now_ns;
	process_visit_mappings(instance->process, match_mapping, &search);
	if (search.found && !files_open_mapping(instance->options->io, instance->process, search.found, &file))
		dump->fd = file.fd;
}

static int attach(struct runtime_instance *instance, UNUSED const void *file, UNUSED uint64_t bias)
{
	struct jitdump *dump = instance->state = malloc(sizeof(*dump));
	if (!dump)
		return -ENOMEM;

	*dump = (struct jitdump){ .fd = -1 };
	return 0;
}

static void unload(struct runtime_instance *instance)
{
	struct jitdump *dump = instance->state;

	perf_map_free(TAKE(dump->map));
	dump->parser = (struct jitdump_parser){ 0 };
}

static void detach(struct runtime_instance *instance)
{
	struct jitdump *dump = instance->state;
	if (!dump)
		return;

	if (dump->fd >= 0)
		target_io_close(instance->options->io, dump->fd);
	perf_map_free(dump->map);
	free(dump);
}

static size_t loaded_bytes(const struct runtime_instance *instance)
{
	const struct jitdump *dump = instance->state;
	return dump->map ? perf_map_bytes(dump->map) : 0;
}

static int read_piece(void *data)
{
	struct read_job *job = data;

	job->size = MAX(pread(job->fd, job->bytes, sizeof(job->bytes), (off_t)job->offset), 0);
	return 0;
}

static void read_new_records(const struct runtime_instance *instance, struct jitdump *dump, uint64_t now_ns)
{
	bool starts_over = !dump->map;

	dump->polled_ns = now_ns;
	dump->is_behind = true;
	if (starts_over && (!read_pace_allows(&dump->pace, 0, now_ns) || perf_map_new(MAX_MAP_BYTES, &dump->map)))
		return;

	struct read_job *job = malloc(sizeof(*job));
	struct target_job read = { .pid = instance->process->pid, .run = read_piece, .abandon = free, .data = job };
	for (size_t i = 0; job && i < MAX_PIECES_AT_ONCE && dump->is_behind; i++) {
		job->fd = dump->fd;
		job->offset = dump->parser.offset;
		if (target_io_run(instance->options->io, &read))
			return;
		jitdump_parse(&dump->parser, reader_of(job->bytes, job->size), clock_monotonic_ns(), dump->map);
		dump->is_behind = job->size == sizeof(job->bytes) && !dump->parser.is_damaged;
	}
	free(job);
	if (starts_over)
		read_pace_allows(&dump->pace, perf_map_bytes(dump->map), now_ns);
}

static const char *find_name(struct runtime_instance *instance, uint64_t address, uint64_t first_ns, uint64_t last_ns,
			     bool is_late)
{
	struct jitdump *dump = instance->state;
	uint64_t now_ns = clock_monotonic_ns();

	if (dump->fd < 0 && now_ns - dump->searched_ns >= SEARCH_INTERVAL_NS)
		open_dump(instance, dump, now_ns);
	if (dump->fd < 0)
		return NULL;

	bool may_have_news = is_late || !dump->map || last_ns > dump->polled_ns;
	if (may_have_news && !dump->parser.is_damaged && now_ns - dump->polled_ns >= POLL_INTERVAL_NS)
		read_new_records(instance, dump, now_ns);

	bool is_known =
		last_ns <= dump->parser.known_until_ns || (is_late && !dump->is_behind && !dump->parser.is_damaged);
	const char *name = dump->map && is_known ? perf_map_find(dump->map, address, first_ns) : NULL;
	return name && *name ? name : NULL;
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
	const struct jitdump *dump = instance->state;
	struct mapping *library = NULL;
	if (!dump || dump->fd < 0)
		return false;

	const struct jit_runtime *writer = jit_advice_find_runtime(instance->process, &library);
	ret->runtime = writer->name;
	snprintf(ret->text, sizeof(ret->text), "%s; %s",
		 dump->parser.is_damaged ? "its jitdump file is damaged"
					 : "its jitdump file lacks this code, perhaps because it is written late",
		 writer->cure);
	return true;
}

const struct runtime_ops jitdump_runtime = {
	.follows_jit_code = true,
	.attach = attach,
	.detach = detach,
	.splice = name_frames,
	.name = jit_frames_tidy_name,
	.name_late = name_late,
	.advise = advise,
	.bytes = loaded_bytes,
	.shed = unload,
};
