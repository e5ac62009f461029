/* /metrics in Prometheus's text format, and /healthz. */
#include <string.h>

#include "serve/counters.h"
#include "serve/routes.h"

#define SECONDS_PER_NS 1e-9

/* A number in the metadata of the latest window, or in the sums. A "kinds" metric has a series for each kind. */
struct metric {
	const char *name;
	const char *object;
	const char *key;
	double factor;
	const char *help;
};

static const struct metric counters[] = {
	{ "windows_total", NULL, "windows", 1, "Windows written." },
	{ "unreadable_windows_total", NULL, "unreadable", 1, "Windows whose metadata could not be read." },
	{ "recorded_seconds_total", NULL, "recorded_ns", SECONDS_PER_NS, "Time that the windows cover." },
	{ "cpu_seconds_total", "daemon", "cpu_ns", SECONDS_PER_NS, "CPU time of the daemon and its helper." },
	{ "weight_total", "kinds", "total", 1, "Weight recorded, lost weight included, in the unit of the kind." },
};

static const struct metric gauges[] = {
	{ "last_window_end_timestamp_seconds", NULL, "end_ns", SECONDS_PER_NS, "When the last window ended." },
	{ "resident_memory_bytes", "daemon", "rss_bytes", 1, "Resident memory of the daemon in the last window." },
	{ "bpf_map_bytes", "daemon", "map_bytes", 1, "Memory of the daemon's BPF maps in the last window." },
	{ "whole_stacks_ratio", "kinds", "whole_share", 1, "Share of the last window whose stacks reach their root." },
	{ "named_frames_ratio", "kinds", "named_share", 1, "Share of the last window's frames that have a name." },
};

static void write_family(FILE *body, const char *name, const char *type, const char *help)
{
	fprintf(body, "# HELP ebprofd_%s %s\n# TYPE ebprofd_%s %s\n", name, help, name, type);
}

static void write_value(FILE *body, double value)
{
	fprintf(body, " %.15g\n", value);
}

/* Leaves the braces open. */
static void begin_series_of_kind(FILE *body, const char *name, enum kind kind)
{
	fprintf(body, "ebprofd_%s{kind=\"%s\"", name, kind_info(kind)->name);
}

static void write_metric(FILE *body, const struct metric *metric, const json_t *source, bool is_counter)
{
	const json_t *object = metric->object ? json_object_get(source, metric->object) : source;
	const json_t *value = json_object_get(object, metric->key);

	write_family(body, metric->name, is_counter ? "counter" : "gauge", metric->help);
	if (!metric->object || strcmp(metric->object, "kinds") != 0) {
		if (!is_counter && !json_is_number(value))
			return;
		fprintf(body, "ebprofd_%s", metric->name);
		write_value(body, json_number_value(value) * metric->factor);
		return;
	}
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		value = json_object_get(metadata_kind(source, kind), metric->key);
		if (!json_is_number(value))
			continue;
		begin_series_of_kind(body, metric->name, kind);
		fputc('}', body);
		write_value(body, json_number_value(value) * metric->factor);
	}
}

/* The first is there even when nothing was lost, as a series that appears with its first loss shows no increase. */
static void write_losses(FILE *body, const json_t *sums)
{
	const char *cause;
	json_t *weight;

	write_family(body, "lost_weight_total", "counter", "Weight whose stacks could not be kept.");
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		json_t *lost = json_object_get(metadata_kind(sums, kind), "lost");
		double total = 0;
		if (!lost)
			continue;
		json_object_foreach(lost, cause, weight)
			total += json_number_value(weight);
		begin_series_of_kind(body, "lost_weight_total", kind);
		fputc('}', body);
		write_value(body, total);
	}

	write_family(body, "lost_weight_by_cause_total", "counter", "The same weight, by why it was lost.");
	for (enum kind kind = KIND_UNKNOWN + 1; kind < KIND_COUNT; kind++) {
		json_object_foreach(json_object_get(metadata_kind(sums, kind), "lost"), cause, weight) {
			begin_series_of_kind(body, "lost_weight_by_cause_total", kind);
			fprintf(body, ",cause=\"%s\"}", cause);
			write_value(body, json_number_value(weight));
		}
	}
}

static void write_info(FILE *body, const json_t *latest)
{
	static const char *const keys[] = { "version", "kernel", "arch", "event", "unwind", "resume_hook" };

	write_family(body, "info", "gauge", "How the last window was recorded.");
	fputs("ebprofd_info", body);
	for (size_t i = 0; i < LENGTH(keys); i++) {
		char value[DESCRIPTION_TEXT_SIZE];

		description_set_text(value, json_string_value(json_object_get(latest, keys[i])));
		fprintf(body, "%c%s=\"", i ? ',' : '{', keys[i]);
		for (const char *next = value; *next; next++)
			fprintf(body, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
		fputc('"', body);
	}
	fputs("} 1\n", body);
}

/* NULL if there is none that can be read. */
static json_t *latest_window(const struct store *store)
{
	json_t *metadata = NULL;
	uint64_t stem;

	if (!store_find_latest(store, &stem, NULL))
		store_read_metadata(store, stem, &metadata, NULL);
	return metadata;
}

static uint64_t age_ns(const json_t *metadata)
{
	uint64_t now_ns = clock_wall_ns(), end_ns = metadata_count(metadata, "end_ns");
	return now_ns > end_ns ? now_ns - end_ns : 0;
}

int serve_metrics(struct request *request)
{
	CLEANUP(json_decref) json_t *sums = NULL;

	int err = counters_read(request->counters, request->store, &sums, &request->problem);
	if (err)
		return err;
	for (size_t i = 0; i < LENGTH(counters); i++)
		write_metric(request->body, &counters[i], sums, true);
	write_losses(request->body, sums);

	CLEANUP(json_decref) json_t *latest = latest_window(request->store);
	if (!latest)
		return 0;
	for (size_t i = 0; i < LENGTH(gauges); i++)
		write_metric(request->body, &gauges[i], latest, false);
	write_family(request->body, "last_window_age_seconds", "gauge", "Time since the last window ended.");
	fputs("ebprofd_last_window_age_seconds", request->body);
	write_value(request->body, (double)age_ns(latest) * SECONDS_PER_NS);
	write_info(request->body, latest);
	return 0;
}

int serve_health(struct request *request)
{
	uint64_t max_age_ns = UINT64_MAX;

	int err = request_duration(request, "max_age", &max_age_ns);
	if (err)
		return err;

	CLEANUP(json_decref) json_t *latest = max_age_ns == UINT64_MAX ? NULL : latest_window(request->store);
	if (max_age_ns != UINT64_MAX && (!latest || age_ns(latest) > max_age_ns))
		return problem_set(&request->problem, -EBUSY,
				   "no window has ended in the last %s; see the log of ebprofd",
				   units_duration(max_age_ns).text);
	fputs("ok\n", request->body);
	return 0;
}
