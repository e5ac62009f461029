/* What the user asked for, from the command line and the config file. Defaults are filled in and conflicts refused;
 * nothing here looks at the host, so a PID may be dead and a directory unwritable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "abi/kinds.h"
#include "base/array.h"
#include "base/intern.h"
#include "base/log.h"

#define MAX_UNWINDERS 16
#define OPTIONS_MAX_IDS 1024
#define OPTIONS_ALL_CPUS (-1)

enum options_action {
	OPTIONS_RECORD,
	OPTIONS_CHECK,
	OPTIONS_HELP,
	OPTIONS_VERSION,
};

enum options_target {
	OPTIONS_TARGET_HOST,
	OPTIONS_TARGET_PID,
	OPTIONS_TARGET_TID,
	OPTIONS_TARGET_CGROUP,
	OPTIONS_TARGET_COMMAND,
	OPTIONS_TARGET_UNIT,
	OPTIONS_TARGET_CONTAINER,
	OPTIONS_TARGET_POD,
};

enum options_alloc {
	OPTIONS_ALLOC_OFF,
	OPTIONS_ALLOC_ALL,
	OPTIONS_ALLOC_LIVE,
};

enum options_unwind {
	OPTIONS_UNWIND_AUTO,
	OPTIONS_UNWIND_FP,
	OPTIONS_UNWIND_DWARF,
};

enum options_resume_hook {
	OPTIONS_RESUME_AUTO,
	OPTIONS_RESUME_TRACEPOINT,
	OPTIONS_RESUME_FENTRY,
	OPTIONS_RESUME_KPROBE,
	OPTIONS_RESUME_NONE,
};

enum options_wake_hook {
	OPTIONS_WAKE_AUTO,
	OPTIONS_WAKE_SCHED_INFO,
	OPTIONS_WAKE_TRACEPOINT,
};

enum options_state {
	OPTIONS_STATE_SLEEPING = 1 << 0,
	OPTIONS_STATE_UNINTERRUPTIBLE = 1 << 1,
	OPTIONS_STATE_STOPPED = 1 << 2,
	OPTIONS_STATE_RUNNABLE = 1 << 3,
	OPTIONS_STATE_ALL = (1 << 4) - 1,
};

/* Each enum's words as users spell them, by value, ending in NULL. */
extern const char *const options_target_names[];
extern const char *const options_unwind_names[];
extern const char *const options_resume_hook_names[];
extern const char *const options_wake_hook_names[];

typedef ARRAY(const char *) options_texts;

struct options {
	enum options_action action;
	const char *config_path;
	bool verbose;

	/* At least one kind is on. */
	bool kinds[KIND_COUNT];
	enum options_alloc alloc;
	const char *event; /* NULL when off */
	bool polls;        /* goroutines are polled: for their kind, or for `explain` where a target is in Go */
	bool running;      /* see options_keep_running() */

	enum options_target target;
	const char *target_value; /* the cgroup path or name; the IDs or the command as text; "" for the host */
	ARRAY(pid_t) ids;         /* PIDs or TIDs, without repeats */
	char *const *command;     /* points into argv, and ends in NULL */
	bool children;
	bool user_threads_only, kernel_threads_only, include_idle;
	int64_t only_cpu; /* or OPTIONS_ALL_CPUS */

	uint64_t duration_ns; /* 0: until stopped */
	uint64_t delay_ns;
	uint64_t rate_hz;
	uint64_t period;                     /* -c, or 0. It is for `event`, and without one for the CPU clock. */
	uint64_t min_block_ns, max_block_ns; /* 0 and UINT64_MAX when not given */
	unsigned states;                     /* a set of enum options_state */

	bool to_stdout, hide_idle;
	const char *directory;
	uint64_t interval_ns, keep_ns, max_bytes;
	bool gzip, events, thin;

	options_texts group_by; /* label names, root first; empty for `--group-by none` */
	bool user_stacks_only, kernel_stacks_only, delimited, lines, jvm_maps;
	/* The labels that hold users' data. */
	bool objects, cmdline;
	enum options_unwind unwind;
	options_texts debug_directories;

	uint64_t max_memory_bytes;   /* 0: no budget */
	double max_overhead_percent; /* 0: no budget */
	uint64_t offcpu_step_ns;
	uint64_t unwinders;          /* 0: by CPU count */
	uint64_t stack_budget;       /* off-CPU stacks a second; 0: by CPU count */
	uint64_t ring_bytes;         /* a power of two; 0: by CPU count */
	uint64_t stack_storage_size; /* 0: by CPU count */
	enum options_resume_hook resume_hook;
	enum options_wake_hook wake_hook;
	bool trust_kernel;
	bool name_kernel;
	const char *cgroup_root; /* NULL: find the mount */
	const char *log_root;

	options_texts warnings; /* for the caller to log */
	struct intern strings;
};

/* argv is left as it is and must outlive the result. To reload the config file, call this again with the same argv.
 * -EINVAL is a wrong call (exit status 2), and `problem` has its cause and cure. */
int options_parse(int argc, char *const *argv, struct problem *problem, struct options **ret);
void options_free(struct options *options);
DEFINE_CLEANUP(struct options *, options_free)

bool options_record_waits(const struct options *options);
/* Whether CPU samples are taken for `explain` alone, since no kind has them. */
bool options_keep_running(const struct options *options);

void options_print_help(FILE *out);
void options_print_version(FILE *out);
