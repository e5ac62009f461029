#include "ebprofd/check.h"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "kernel/kallsyms.h"
#include "options/plan.h"

static void report(const char *what, bool is_there, const char *cure)
{
	printf("%-8s %s%s%s\n", is_there ? "ok" : "missing", what, is_there ? "" : ": ", is_there ? "" : cure);
}

/* Opened disabled, so that nothing is sampled. */
static int try_event(uint32_t type, uint64_t config)
{
	struct perf_event_attr attributes = {
		.type = type, .config = config, .sample_period = UINT32_MAX >> 1, .disabled = true
	};
	struct cpu_event event;
	int err = cpu_event_open(&event, &attributes, 0);

	cpu_event_close(&event);
	return err;
}

struct outcome {
	int error;
	struct problem problem;
};

/* The programs are loaded with no target, and so record nothing. */
static int try_loading(const struct options *options, struct features *features, struct problem *problem,
		       struct outcome *ret_walkers)
{
	CLEANUP(programs_free) struct programs *programs = NULL;
	CLEANUP(plan_release) struct plan plan = { 0 };
	int err = plan_make(options, features, &plan, problem);

	plan.programs.settings.selection = SELECT_PROCESSES;
	if (!err)
		err = programs_new(&plan.programs, features, &programs, problem);
	for (enum runtime_id id = 0; !err && !ret_walkers->error && id < RUNTIME_COUNT; id++)
		ret_walkers->error = programs_load_walker(programs, id, &ret_walkers->problem);
	return err;
}

static bool has_cgroups(const struct options *options)
{
	CLEANUP(cgroups_free) struct cgroups *cgroups = NULL;
	uint64_t id;

	return !cgroups_new(&(struct cgroup_places){ .cgroupfs = options->cgroup_root }, &cgroups, NULL) &&
	       !cgroups_resolve_path(cgroups, "/", &id, NULL);
}

static void report_optional(const struct options *options, const struct features *features)
{
	char hooks[sizeof("resume hooks: tracepoint fentry kprobe none")] = "resume hooks:";
	bool has_hook = false;

	for (enum resume_hook hook = 0; hook < RESUME_NONE; hook++) {
		if (features->has_resume_hook[hook])
			snprintf(hooks + strlen(hooks), sizeof(hooks) - strlen(hooks), " %s",
				 plan_resume_hook_name(hook));
		has_hook |= features->has_resume_hook[hook];
	}
	report(has_hook ? hooks : "a resume hook", has_hook,
	       "off-CPU stacks cost several times as much; use a kernel built with CONFIG_KPROBES");
	report("run-queue delay from the scheduler", features->has_sched_info,
	       "one more hook is used; CONFIG_SCHED_INFO spares it");
	report("safe reads of user memory from interrupts", !features->can_freeze,
	       "samples need frame pointers; use Linux 6.1.36, 6.3.10, 6.4 or later, or --trust-kernel");
	report("kernel symbols", options->name_kernel || kallsyms_are_shown("/proc"),
	       "grant CAP_SYSLOG and set kernel.kptr_restrict to 1 or 0, or add --name-kernel");
	report("other users' memory and files",
	       features_has_capability(CAP_SYS_PTRACE) && features_has_capability(CAP_DAC_READ_SEARCH),
	       "their stacks will be truncated; run as root, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	report("programs that were deleted while running",
	       features_has_capability(CAP_SYS_ADMIN) || features_has_capability(CAP_CHECKPOINT_RESTORE),
	       "they will have no names; grant CAP_CHECKPOINT_RESTORE");
	report("cgroup v2, for labels and --cgroup", has_cgroups(options),
	       "mount it, and name the place with --cgroup-root");
	report("kernel lock contention, for --locks", features->has_contention_hooks,
	       "only futexes are shown; use Linux 5.19 or later");
	report("uprobes, for --alloc", file_read_number("/sys/bus/event_source/devices/uprobe/type", -1) >= 0,
	       "use a kernel built with CONFIG_UPROBE_EVENTS");
	report("hardware events, for --event", !try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES),
	       "only software events work; a virtual machine needs a virtual PMU");
}

bool check_host(const struct options *options)
{
	struct utsname host = { 0 };
	struct problem problem = { "" };
	CLEANUP(features_release) struct features features = { 0 };

	uname(&host);
	printf("Linux %s on %s\n", host.release, host.machine);

	bool can_record = !features_probe(true, &features, &problem);
	report("BPF with BTF", can_record, problem.text);
	if (can_record) {
		int err = try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
		report("sampling with perf events", !err || !features_explain_perf_error(err, "sample", &problem),
		       problem.text);
		struct outcome walkers = { 0 };
		can_record = !try_loading(options, &features, &problem, &walkers);
		report("the profiling programs", can_record, problem.text);
		if (can_record)
			report("the programs that read runtimes' frames", !walkers.error, walkers.problem.text);
		can_record &= !err;
		report_optional(options, &features);
	}
	puts(can_record ? "ebprofd can record here." : "ebprofd cannot record here.");
	return can_record;
}
