/* flood TAPE FOLDER RATE SECONDS OPTION...: the stacks of a tape, as from a host with 256 CPUs and 5,000 processes, at
 * RATE a second of real time. Small programs are copied into FOLDER until there are 2,000 files. Prints JSON. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/units.h"
#include "helper/keeper.h"
#include "player.h"
#include "stand_ins.h"
#include "tape.h"

#define CPUS 256
#define PROCESSES 5000
#define FILES 2000
#define FIRST_PID 10000000
#define LARGEST_COPY_BYTES (256 * KIB)
#define TICK_NS (10 * NS_PER_MS)
#define WARM_UP_STACKS (20 * PROCESSES)
#define PATIENCE_NS (120 * NS_PER_SECOND)

/* A program that ran on the tape. */
struct model {
	uint32_t pid;
	ARRAY(struct change) mappings;
	ARRAY(struct tape_entry *) stacks;
	size_t next_stack;
};

static ARRAY(struct model) models;
static unsigned copies;
static uint64_t window_start_ns;
static uint8_t window_slot;

static struct model *model_of(uint32_t pid, bool makes_one)
{
	for (size_t i = models.count; i-- > 0;)
		if (models.items[i].pid == pid)
			return &models.items[i];
	need(!makes_one || !ARRAY_PUSH(models, (struct model){ .pid = pid }));
	return makes_one ? &models.items[models.count - 1] : NULL;
}

/* Only programs that began on the tape, and never ran another. */
static void find_models(const struct tape *tape)
{
	size_t kept = 0;

	ARRAY_FOREACH(entry, tape->entries) {
		const struct change *change = entry->first;
		struct model *model =
			entry->header.type == TAPE_CHANGE ? model_of(change->pid, change->type == CHANGE_EXEC) : NULL;
		if (model && change->type == CHANGE_EXEC)
			model->mappings.count = 0;
		if (model && change->type == CHANGE_MAP)
			need(!ARRAY_PUSH(model->mappings, *change));
	}
	ARRAY_FOREACH(entry, tape->entries) {
		const struct stack_record *record = entry->first;
		bool is_plain = entry->header.type == TAPE_RECORD && record->type == RECORD_STACK &&
				(record->flags & STACK_COPIED) && !record->stack_parts &&
				record->origin.source == SOURCE_CPU;
		struct model *model = is_plain ? model_of(record->origin.pid, false) : NULL;
		if (model && model->mappings.count && record->time_ns > model->mappings.items[0].time_ns)
			need(!ARRAY_PUSH(model->stacks, entry));
	}
	ARRAY_FOREACH(model, models)
		if (model->stacks.count >= 100)
			models.items[kept++] = *model;
	models.count = kept;
	if (!kept)
		errx(EXIT_FAILURE, "no program on the tape has enough copied CPU samples");
}

static void use_copy(struct change *change, const char *folder, char path[PATH_MAX])
{
	CLEANUP(close) int from = open(change->name, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (from < 0 || fstat(from, &status) || status.st_size > (off_t)LARGEST_COPY_BYTES)
		return;
	snprintf(path, PATH_MAX, "%s/program%u", folder, copies++ % FILES);

	CLEANUP(close) int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
	need((to < 0 || sendfile(to, from, NULL, status.st_size) == status.st_size) && !stat(path, &status));
	change->name = path;
	change->file = (struct file_hint){ .device = status.st_dev, .inode = status.st_ino };
}

static void start_processes(const char *folder)
{
	for (uint32_t pid = FIRST_PID; pid < FIRST_PID + PROCESSES; pid++) {
		const struct model *model = &models.items[pid % models.count];
		player_add_change(
			&(struct change){ .type = CHANGE_EXEC, .pid = pid, .tid = pid, .time_ns = window_start_ns });
		ARRAY_FOREACH(mapping, model->mappings) {
			struct change change = *mapping;
			char path[PATH_MAX];
			change.pid = change.tid = pid;
			change.time_ns = window_start_ns;
			if (mapping == model->mappings.items)
				use_copy(&change, folder, path);
			player_add_change(&change);
		}
	}
}

/* Returns its size. A step of a prime visits every process, and seldom the same one twice in a batch. */
static size_t send_stack(uint64_t number, uint64_t now_ns)
{
	uint32_t pid = FIRST_PID + number * 7919 % PROCESSES;
	struct model *model = &models.items[pid % models.count];
	const struct tape_entry *entry = model->stacks.items[model->next_stack++ % model->stacks.count];
	struct stack_record *record = entry->first;

	record->origin.pid = record->origin.tid = pid;
	record->weight = 1;
	record->time_ns = now_ns;
	record->window_start_ns = window_start_ns;
	record->window_slot = window_slot;
	player_add_record(record, entry->header.first_bytes);
	return entry->header.first_bytes;
}

static struct window end_window(uint64_t stacks)
{
	struct map_dump dump = { window_start_ns, clock_monotonic_ns() / NS_PER_US * NS_PER_US + NS_PER_US, window_slot,
				 .tally.taken[SOURCE_CPU] = stacks };
	struct window window;

	player_cut(&dump);
	need(player_await_window(PATIENCE_NS, &window));
	window_start_ns = dump.end_ns;
	window_slot = !window_slot;
	return window;
}

/* Every file is opened and its rules are read, as on a host where the daemon has run for a while. */
static void warm_up(void)
{
	for (uint64_t number = 0; number < WARM_UP_STACKS; number++) {
		send_stack(number, clock_monotonic_ns());
		while (number % PROCESSES == 0 && (player_announce(), player_backlog_bytes()))
			usleep(TICK_NS / NS_PER_US);
	}

	struct window window = end_window(WARM_UP_STACKS);
	window_release(&window);
}

static void flood(double rate, double seconds)
{
	uint64_t start_ns = clock_monotonic_ns(), own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t due = 0, sent = 0, bytes = 0, total = (uint64_t)(rate * seconds);
	size_t largest_backlog = 0;

	while (due < total) {
		usleep(TICK_NS / NS_PER_US);
		uint64_t now_ns = clock_monotonic_ns();
		uint64_t until = MIN((uint64_t)(rate * (double)(now_ns - start_ns) / NS_PER_SECOND), total);
		size_t backlog = player_backlog_bytes();

		largest_backlog = MAX(largest_backlog, backlog);
		for (; due < until; due++) {
			if (backlog >= player_backlog_limit())
				continue;
			bytes += send_stack(due, now_ns);
			sent++;
		}
		player_announce();
	}
	own_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;

	uint64_t cut_ns = clock_monotonic_ns();
	struct window window = end_window(sent);
	const struct kind_metadata *cpu = &window.metadata->kinds[KIND_CPU];
	printf("{\"programs\": %zu, \"files\": %u, \"due\": %" PRIu64 ", \"stored\": %" PRIu64
	       ", \"whole_share\": %f, \"named_share\": %f, \"stack_bytes\": %" PRIu64 ", \"cpu_ns\": %" PRIu64
	       ", \"sender_cpu_ns\": %" PRIu64 ", \"late_ns\": %" PRIu64 ", \"largest_backlog_bytes\": %zu"
	       ", \"rss_bytes\": %" PRIu64 "}\n",
	       models.count, MIN(copies, FILES), due, (uint64_t)cpu->total, cpu->whole_share, cpu->named_share,
	       bytes / MAX(sent, 1), (uint64_t)window.metadata->daemon.cpu_ns - own_ns, own_ns,
	       clock_monotonic_ns() - cut_ns, largest_backlog, (uint64_t)window.metadata->daemon.rss_bytes);
	window_release(&window);
}

int main(int argc, char **argv)
{
	struct rlimit files;

	helper_run_if_asked(argc, argv);
	if (argc < 5)
		errx(EXIT_FAILURE, "usage: flood TAPE FOLDER RATE SECONDS OPTION...");
	need(!getrlimit(RLIMIT_NOFILE, &files) &&
	     !setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }));
	mallopt(M_ARENA_MAX, 1);

	struct tape tape = tape_load(argv[1]);
	find_models(&tape);
	tape_give_answers(&tape);
	window_start_ns = clock_monotonic_ns() / NS_PER_US * NS_PER_US;
	player_start(argv + 4, CPUS, 0);
	start_processes(argv[2]);
	warm_up();
	flood(strtod(argv[3], NULL), strtod(argv[4], NULL));
	player_stop();
	return EXIT_SUCCESS;
}
