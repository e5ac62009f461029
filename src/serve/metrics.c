/* /metrics in Prometheus's text format, and /healthz. */
#include <string.h>

#include "serve/counters.h"
#include "serve/routes.h"

#define SECONDS_PER_NS 1e-9

static void write_family(FILE *body, const char *name, const char *type, const char *help)
{
	fprintf(body, "# HELP ebprofd_%s %s\n# TYPE ebprofd_%s %s\n", name, help, name, type);
}

static void write_value(FILE *body, double value)
{
	fprintf(body, " %.15g\n", value);
}

static void write_metric(FILE *body, const char *name, const char *type, double value, const char *help)
{
	write_family(body, name, type, help);
	fprintf(body, "ebprofd_%s", name);
	write_value(body, value);
}

/* `cause` may be NULL. */
static void write_series(FILE *body, const char *name, enum kind kind, const char *cause, double value)
{
	fprintf(body, "ebprofd_%s{kind=\"%s\"", name, kind_info(kind)->name);
	if (cause)
		fprintf(body, ",cause=\"%s\"", cause);
	fputc('}', body);
	write_value(body, value);
}

static void write_sums(FILE *body, const struct sums *sums)
{
	write_metric(body, "windows_total", "counter", sums->windows, "Windows written.");
	write_metric(body, "unreadable_windows_total", "counter", sums->unreadable_windows,
		     "Windows whose metadata could not be read.");
	write_metric(body, "recorded_seconds_total", "counter", sums->recorded_ns * SECONDS_PER_NS,
		     "Time that the windows cover.");
	write_metric(body, "cpu_seconds_total", "counter", sums->cpu_ns * SECONDS_PER_NS,
		     "CPU time of the daemon and its helper.");
	write_metric(body, "target_cpu_seconds_total", "counter", sums->kernel_cpu_ns * SECONDS_PER_NS,
		     "CPU time of the targets, as the kernel counted it.");
	write_metric(body, "accounted_cpu_seconds_total", "counter", sums->accounted_cpu_ns * SECONDS_PER_NS,
		     "CPU time that the samples of the same windows stand for.");
	write_family(body, "weight_total", "counter",
		     "Weight recorded, lost weight included, in the unit of the kind.");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (sums->kinds[kind].is_on)
			write_series(body, "weight_total", kind, NULL, sums->kinds[kind].total);
}

/* The first is there even when nothing was lost, as a series that appears with its first loss shows no increase. */
static void write_losses(FILE *body, const struct kind_sums kinds[KIND_COUNT])
{
	write_family(body, "lost_weight_total", "counter", "Weight whose stacks could not be kept.");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		double total = 0;
		for (size_t i = 0; i < kinds[kind].cause_count; i++)
			total += kinds[kind].lost[i].weight;
		if (kinds[kind].is_on)
			write_series(body, "lost_weight_total", kind, NULL, total);
	}

	write_family(body, "lost_weight_by_cause_total", "counter", "The same weight, by why it was lost.");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		for (size_t i = 0; i < kinds[kind].cause_count; i++)
			write_series(body, "lost_weight_by_cause_total", kind, kinds[kind].lost[i].cause,
				     kinds[kind].lost[i].weight);
}

static void write_quality(FILE *body, const struct kind_metadata kinds[KIND_COUNT])
{
	write_family(body, "whole_stacks_ratio", "gauge", "Share of the last window whose stacks reach their root.");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (kinds[kind].has_quality)
			write_series(body, "whole_stacks_ratio", kind, NULL, kinds[kind].whole_share);

	write_family(body, "named_frames_ratio", "gauge", "Share of the last window's frames that have a name.");
	for (enum kind kind = 0; kind < KIND_COUNT; kind++)
		if (kinds[kind].has_quality)
			write_series(body, "named_frames_ratio", kind, NULL, kinds[kind].named_share);

	if (kinds[KIND_CPU].has_kernel_count)
		write_metric(body, "accounted_cpu_ratio", "gauge", kinds[KIND_CPU].accounted_share,
			     "Share of the kernel's count of CPU time that the last window's samples stand for.");
}

static void write_info(FILE *body, const struct metadata *latest)
{
	const struct label labels[] = {
		{ "version", latest->version }, { "kernel", latest->kernel }, { "arch", latest->arch },
		{ "event", latest->event },     { "unwind", latest->unwind }, { "resume_hook", latest->resume_hook },
	};

	write_family(body, "info", "gauge", "How the last window was recorded.");
	fputs("ebprofd_info", body);
	for (size_t i = 0; i < LENGTH(labels); i++) {
		char value[DESCRIPTION_TEXT_SIZE];

		description_set_text(value, labels[i].value);
		fprintf(body, "%c%s=\"", i ? ',' : '{', labels[i].key);
		for (const char *next = value; *next; next++)
			fprintf(body, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
		fputc('"', body);
	}
	fputs("} 1\n", body);
}

/* NULL if there is none that can be read. */
static struct metadata *latest_window(const struct store *store)
{
	struct metadata *metadata = NULL;
	uint64_t stem;

	if (!store_find_latest(store, &stem, NULL))
		store_read_metadata(store, stem, &metadata, NULL);
	return metadata;
}

static uint64_t age_ns(const struct metadata *metadata)
{
	uint64_t now_ns = clock_wall_ns();
	return now_ns > metadata->end_ns ? now_ns - metadata->end_ns : 0;
}

static void write_latest(FILE *body, const struct metadata *latest)
{
	write_metric(body, "last_window_end_timestamp_seconds", "gauge", (double)latest->end_ns * SECONDS_PER_NS,
		     "When the last window ended.");
	if (latest->has_daemon) {
		write_metric(body, "resident_memory_bytes", "gauge", (double)latest->daemon.rss_bytes,
			     "Resident memory of the daemon in the last window.");
		write_metric(body, "bpf_map_bytes", "gauge", (double)latest->daemon.map_bytes,
			     "Memory of the daemon's BPF maps in the last window.");
	}
	write_quality(body, latest->kinds);
	write_metric(body, "last_window_age_seconds", "gauge", (double)age_ns(latest) * SECONDS_PER_NS,
		     "Time since the last window ended.");
	write_info(body, latest);
}

int serve_metrics(struct request *request)
{
	CLEANUP(free) struct sums *sums = malloc(sizeof(*sums));

	int err = sums ? counters_read(request->counters, request->store, sums, &request->problem) : -ENOMEM;
	if (err)
		return err;
	write_sums(request->body, sums);
	write_losses(request->body, sums->kinds);

	CLEANUP(metadata_free) struct metadata *latest = latest_window(request->store);
	if (latest)
		write_latest(request->body, latest);
	return 0;
}

int serve_health(struct request *request)
{
	uint64_t max_age_ns = UINT64_MAX;

	int err = request_duration(request, "max_age", &max_age_ns);
	if (err)
		return err;

	CLEANUP(metadata_free)
	struct metadata *latest = max_age_ns == UINT64_MAX ? NULL : latest_window(request->store);
	if (max_age_ns != UINT64_MAX && (!latest || age_ns(latest) > max_age_ns))
		return problem_set(&request->problem, -EBUSY,
				   "no window has ended in the last %s; see the log of ebprofd",
				   units_duration(max_age_ns).text);
	fputs("ok\n", request->body);
	return 0;
}
