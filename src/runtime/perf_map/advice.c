#include "runtime/perf_map/advice.h"

#include "base/text.h"

/* On x86-64, a small method that makes a call or two keeps no frame pointer. */
#ifdef __aarch64__
#define DOTNET_LINKING JIT_LINKS_CALLERS
#else
#define DOTNET_LINKING JIT_LINKS_UNKNOWN
#endif

static const struct jit_runtime runtimes[] = {
	{ "java",
	  { "libjvm.so" },
	  "run ebprofd with --jvm-maps, and Java with -XX:+PreserveFramePointer",
	  .is_jvm = true },
	{ "node",
	  { "node", "libnode.so" },
	  "run Node with --perf-basic-prof --interpreted-frames-native-stack",
	  .linking = JIT_LINKS_ALL },
	{ "deno", { "deno" }, "run Deno with --v8-flags=--perf-basic-prof", .linking = JIT_LINKS_ALL },
	{ ".NET", { "libcoreclr.so" }, "set DOTNET_PerfMapEnabled=1", .linking = DOTNET_LINKING },
	{ "erlang", { "beam.smp" }, .cure = "run Erlang with +JPperf true" },
	{ "ruby", { "ruby", "libruby" }, .cure = "run Ruby with --yjit-perf" },
	{ "JIT code", { NULL }, .cure = "have its runtime write /tmp/perf-PID.map" },
};

struct search {
	const struct jit_runtime *runtime;
	struct mapping *mapping;
};

static void match_mapping(struct mapping *mapping, void *context)
{
	struct search *search = context;
	const char *name = text_base_name(mapping->path);

	for (const struct jit_runtime *runtime = runtimes; runtime < search->runtime; runtime++)
		for (const char *const *file = runtime->files; *file; file++)
			if (text_starts_with(name, *file))
				*search = (struct search){ runtime, mapping };
}

const struct jit_runtime *jit_advice_find_runtime(struct process *process, struct mapping **ret_mapping)
{
	struct search search = { &runtimes[LENGTH(runtimes) - 1], NULL };
	if (process)
		process_visit_mappings(process, match_mapping, &search);
	*ret_mapping = search.mapping;
	return search.runtime;
}

struct runtime_advice jit_advice_give(const struct jit_runtime *runtime, const struct jit_source *source,
				      bool is_too_large)
{
	static const char *const causes[] = {
		[JIT_FILE_ABSENT] = "it has no perf map",
		[JIT_FILE_NOT_REGULAR] = "its perf map is not a regular file",
		[JIT_FILE_FOREIGN] = "its perf map belongs to another user",
		[JIT_FILE_STALE] = "its perf map is an earlier process's",
		[JIT_FILE_UNREADABLE] = "its perf map cannot be read",
		[JIT_FILE_OUTDATED] = "its perf map is rewritten too often to be followed",
		[JIT_FILE_READ] = "its perf map lacks this code",
	};
	enum jit_file_state state = source ? source->file.state : JIT_FILE_ABSENT;
	bool is_in_the_way = state == JIT_FILE_NOT_REGULAR || state == JIT_FILE_FOREIGN;
	struct runtime_advice advice = { .runtime = runtime->name };

	if (source && source->jvm_error)
		snprintf(advice.text, sizeof(advice.text), "the JVM gave no perf map: %s", source->jvm_problem.text);
	else if (is_too_large)
		snprintf(advice.text, sizeof(advice.text), "its perf map is too large, and older entries were dropped");
	else if (source && source->jvm.tables.structs && !is_in_the_way)
		snprintf(advice.text, sizeof(advice.text),
			 "the JVM ended, or freed this code, before it could be asked");
	else
		snprintf(advice.text, sizeof(advice.text), "%s; %s%s", causes[state],
			 is_in_the_way ? "remove /tmp/perf-PID.map, and " : "", runtime->cure);
	return advice;
}
