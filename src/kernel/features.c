#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "kernel/types.h"
#include "kernel/uprobe_link.h"

#define VERSION(major, minor, patch) ((major)*1000000ul + (minor)*1000ul + (patch))
#define DEBIAN_PARANOID_LEVEL 3

static const struct bpf_insn return_zero[] = {
	{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
	{ .code = BPF_JMP | BPF_EXIT },
};

bool features_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static unsigned long parse_version(const char *text)
{
	unsigned long parts[3] = { 0 };

	for (size_t i = 0; i < LENGTH(parts); i++) {
		char *end;
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return VERSION(parts[0], parts[1], parts[2]);
}

/* The one test by version: the fault cannot be probed for without risking it. */
bool features_can_freeze(const char *release, const char *version)
{
	/* Debian's release says 6.1.0 whatever the patch level. */
	const char *debian = strstr(version, " Debian ");
	unsigned long number = parse_version(debian ? debian + strlen(" Debian ") : release);

	return (number >= VERSION(5, 19, 0) && number < VERSION(6, 1, 36)) ||
	       (number >= VERSION(6, 2, 0) && number < VERSION(6, 3, 10));
}

int features_explain_perf_error(int err, const char *what, struct problem *problem)
{
	long paranoid = file_read_number("/proc/sys/kernel/perf_event_paranoid", 0);

	if (err == -EMFILE || err == -ENFILE)
		return problem_set(problem, err, "cannot %s: too many open files; raise `ulimit -n`", what);
	if (err != -EACCES && err != -EPERM)
		return problem_set(problem, err, "cannot %s: perf_event_open: %s; see `ebprofd --check`", what,
				   strerror(-err));
	if (paranoid >= DEBIAN_PARANOID_LEVEL && !features_has_capability(CAP_SYS_ADMIN))
		return problem_set(problem, err,
				   "cannot %s: kernel.perf_event_paranoid is %ld; run as root or grant CAP_SYS_ADMIN",
				   what, paranoid);
	return problem_set(problem, err,
			   "cannot %s: perf events are not permitted; run as root or grant CAP_PERFMON, "
			   "and allow perf_event_open in any seccomp profile",
			   what);
}

static int check_permission(struct problem *problem)
{
	bool is_admin = features_has_capability(CAP_SYS_ADMIN);
	bool lacks_bpf = !is_admin && !features_has_capability(CAP_BPF);
	bool lacks_perfmon = !is_admin && !features_has_capability(CAP_PERFMON);

	if (lacks_bpf || lacks_perfmon)
		return problem_set(problem, -EPERM,
				   "cannot load BPF programs: %s%s%s missing; run as root (sudo) or grant %s",
				   lacks_bpf ? "CAP_BPF" : "", lacks_bpf && lacks_perfmon ? " and " : "",
				   lacks_perfmon ? (lacks_bpf ? "CAP_PERFMON are" : "CAP_PERFMON is") : " is",
				   lacks_bpf && lacks_perfmon ? "them" : "it");

	CLEANUP(close)
	int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", return_zero, LENGTH(return_zero), NULL);
	if (fd == -EPERM || fd == -EACCES)
		return problem_set(problem, fd,
				   "cannot load BPF programs: the kernel does not permit it; run as the "
				   "host's root, outside any user namespace, and allow bpf in any seccomp profile");
	if (fd < 0)
		return problem_set(problem, fd,
				   "cannot load BPF programs: %s; it needs a kernel built with "
				   "CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS, and free memory and descriptors",
				   strerror(-fd));
	return 0;
}

/* In its confidentiality mode, lockdown withdraws the helper that reads kernel memory. The file in securityfs that
 * would say so is not there in a container. */
static bool is_locked_down(void)
{
	static const struct bpf_insn read_nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2 },
		{ .code = BPF_ST | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_10, .off = -(int)sizeof(uint64_t) },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -(int)sizeof(uint64_t) },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	CLEANUP(close)
	int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", read_nothing, LENGTH(read_nothing), NULL);

	return fd == -EINVAL;
}

static bool has_member(const struct btf *btf, const char *type_name, const char *member_name)
{
	int id = btf__find_by_name_kind(btf, type_name, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), member_name) == 0)
			return true;
	return false;
}

static bool can_attach_fentry(const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, "finish_task_switch", BTF_KIND_FUNC);
	if (id <= 0)
		return false;

	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY, .attach_btf_id = id);
	CLEANUP(close)
	int program = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", return_zero, LENGTH(return_zero), &options);
	CLEANUP(close) int link = program < 0 ? -1 : bpf_raw_tracepoint_open(NULL, program);
	return link >= 0;
}

/* At first such a link followed one thread of its process. The fix also made a negative PID invalid, which shows it. */
static bool has_uprobe_links(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_LINK_ATTACH_TYPE);
	CLEANUP(close)
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero, LENGTH(return_zero), &options);
	uint64_t offset = 0;
	struct uprobe_link_request request = { .program_fd = program, .path = "/", .offsets = &offset, .count = 1 };

	/* A directory cannot be probed, so neither request attaches anything. */
	if (program < 0 || uprobe_link_create(&request) != -EBADF)
		return false;
	request.pid = -1;
	return uprobe_link_create(&request) == -EINVAL;
}

static const char *find_kprobe_symbol(bool *ret_is_forbidden)
{
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch" };
	long type = file_read_number("/sys/bus/event_source/devices/kprobe/type", -1);

	for (size_t i = 0; type >= 0 && i < LENGTH(names); i++) {
		struct perf_event_attr attributes = {
			.size = sizeof(attributes), .type = type, .config1 = (uintptr_t)names[i], .disabled = true
		};
		CLEANUP(close) int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			return names[i];
		*ret_is_forbidden = errno == EACCES;
	}
	return NULL;
}

static int print_library_message(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_library_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return log_level >= LOG_LEVEL_DEBUG && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

int features_probe(bool thorough, struct features *ret, struct problem *problem)
{
	struct utsname host = { 0 };

	libbpf_set_print(print_library_message);
	uname(&host);
	int err = check_permission(problem);
	if (err)
		return err;
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 0)
		return problem_set(problem, -EOPNOTSUPP,
				   "Linux %s is too old: it lacks bpf_task_pt_regs; use Linux 5.15 or later",
				   host.release);

	if (is_locked_down())
		return problem_set(problem, -EPERM,
				   "the kernel is in lockdown=confidentiality, which forbids BPF to read its memory; "
				   "boot it with lockdown=integrity");

	CLEANUP(btf__free) struct btf *btf = types_of_kernel();
	if (!btf)
		return problem_set(problem, -ENOENT,
				   "the kernel has no BTF: cannot read " TYPES_PATH "; use a kernel built "
				   "with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys");

	struct features found = {
		.cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
		.has_sched_info = has_member(btf, "sched_info", "last_queued") && has_member(btf, "cfs_rq", "rq"),
		.has_contention_hooks = btf__find_by_name_kind(btf, "btf_trace_contention_end", BTF_KIND_TYPEDEF) > 0,
		.has_uprobe_links = has_uprobe_links(),
		.can_freeze = features_can_freeze(host.release, host.version),
	};
	bool *hooks = found.has_resume_hook;
	hooks[RESUME_TRACEPOINT] = btf__find_by_name_kind(btf, "btf_trace_sched_exit_tp", BTF_KIND_TYPEDEF) > 0;
	if (thorough || !hooks[RESUME_TRACEPOINT])
		found.resume_symbol = find_kprobe_symbol(&found.are_kprobes_forbidden);
	hooks[RESUME_KPROBE] = found.resume_symbol;
	/* The last resort, as no kernel that we test on offers it. */
	if (thorough || (!hooks[RESUME_TRACEPOINT] && !hooks[RESUME_KPROBE]))
		hooks[RESUME_FENTRY] = can_attach_fentry(btf);
	found.types = TAKE(btf);
	*ret = found;
	return 0;
}

void features_release_cleanup(struct features *features)
{
	btf__free(TAKE(features->types));
}
