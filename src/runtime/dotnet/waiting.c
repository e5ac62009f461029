#include "runtime/dotnet/waiting.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "machine/machine.h"
#include "runtime/dotnet/places.h"
#include "target/memory.h"

#define MAX_THREADS 256
#define STACK_BYTES (32 * KIB)
#define MAX_WORDS 65536
#define MAX_LOOKUPS 512
#define SYSCALL_LINE_BYTES 256
#define MAX_CALL_BYTES 8
/* Linux maps nothing below this. */
#define MIN_ADDRESS (64 * KIB)

struct census {
	uint32_t pid;
	/* The words of all stacks, each once. */
	struct table words;
	uint64_t stack[STACK_BYTES / sizeof(uint64_t)];
};

static void census_free(void *census)
{
	table_release(&((struct census *)census)->words);
	free(census);
}

/* 0 if the thread is running. Otherwise the line ends with its stack pointer and its program counter. */
static uint64_t read_stack_pointer(uint32_t pid, uint32_t tid)
{
	char path[sizeof("/proc/4294967295/task/4294967295/syscall")], line[SYSCALL_LINE_BYTES];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/syscall", pid, tid);
	const char *last = file_read_start(path, line, sizeof(line)) > 0 ? strrchr(line, ' ') : NULL;
	const char *before = last ? memrchr(line, ' ', last - line) : NULL;
	return before ? strtoull(before, NULL, 0) : 0;
}

static int take_census(void *data)
{
	struct census *census = data;
	char path[sizeof("/proc/4294967295/task")];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", census->pid);
	CLEANUP(closedir) DIR *threads = opendir(path);
	const struct dirent *entry;
	for (size_t count = 0; threads && count < MAX_THREADS && (entry = readdir(threads)); count++) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);
		struct memory_span span = { tid, tid ? read_stack_pointer(census->pid, tid) : 0, STACK_BYTES };
		if (!span.address || !memory_read_blocking(&span, census->stack))
			continue;

		for (size_t i = 0; i < LENGTH(census->stack) && census->words.count < MAX_WORDS; i++) {
			uint64_t *word = census->stack[i] >= MIN_ADDRESS
						 ? table_insert(&census->words, &census->stack[i], NULL)
						 : NULL;
			if (word)
				*word = census->stack[i];
		}
	}
	return 0;
}

/* Only code that has run is sure to be filed under its own method. */
static bool follows_call(struct runtime_instance *instance, uint64_t word)
{
	uint8_t bytes[MAX_CALL_BYTES];

	return target_read(instance->memory, word - sizeof(bytes), bytes, sizeof(bytes)) &&
	       machine_of_host()->follows_call((struct code){ bytes + sizeof(bytes), sizeof(bytes), 0, word });
}

void dotnet_learn_waiting_methods(struct runtime_instance *instance)
{
	const struct process *process = instance->process;
	struct census *census = malloc(sizeof(*census));
	if (!census)
		return;

	census->pid = process->pid;
	census->words = TABLE_OF(uint64_t, uint64_t);
	struct target_job job = { .pid = process->pid, .run = take_census, .abandon = census_free, .data = census };
	if (target_io_run(instance->options->io, &job) == -ETIMEDOUT)
		return;

	uint64_t now_ns = clock_monotonic_ns();
	size_t lookups = 0;
	TABLE_FOREACH(uint64_t, word, &census->words) {
		const struct mapping *mapping = process_find_mapping(process, *word, now_ns);
		if (mapping && dotnet_may_hold_methods(mapping) && !dotnet_places_have(instance->state, *word - 1) &&
		    lookups++ < MAX_LOOKUPS && follows_call(instance, *word))
			dotnet_places_learn(instance, *word - 1);
	}
	census_free(census);
}
