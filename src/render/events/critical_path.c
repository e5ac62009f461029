#include "render/events/critical_path.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/events/stalls.h"
#include "render/events/words.h"
#include "render/text/json_output.h"
#include "render/text/sheet.h"

#define MAX_COMMAND_BYTES 70
#define MAX_TEXT_BYTES 60
/* What is less than this part of the path gets no line of its own. */
#define SMALLEST_PART 200

/* Successive steps of one program in one thread. */
struct link {
	uint64_t start_ns;
	uint64_t length_ns;
	uint64_t running_ns;
	uint32_t context;
};

/* The path's time by what it was spent on. The texts are a profile's, so equal ones are the same pointer. */
struct use_key {
	const char *process, *reason, *object, *site;
};

struct use {
	struct use_key key;
	uint64_t ns;
};

struct report {
	const struct critical_path *path;
	const struct events *events;
	struct sites sites;
	ARRAY(struct link) links;
	ARRAY(struct use) uses;
};

static void report_release_cleanup(struct report *report)
{
	sites_release_cleanup(&report->sites);
	free(report->links.items);
	free(report->uses.items);
}

static const char *label_of(const struct report *report, uint32_t context, enum label_id label)
{
	return events_label(report->events, context, label_names[label]);
}

static bool is_wait(const struct path_step *step)
{
	return step->activity == ACTIVITY_STALLED || step->activity == ACTIVITY_IDLE;
}

static const char *reason_of(const struct report *report, const struct path_step *step)
{
	if (is_wait(step))
		return label_of(report, step->context, LABEL_REASON) ?: reason_name(REASON_OTHER);
	return activity_name(step->activity) ?: "unknown";
}

static const char *object_of(const struct report *report, const struct path_step *step)
{
	return is_wait(step) ? label_of(report, step->context, LABEL_OBJECT) : NULL;
}

static const char *site_of(struct report *report, const struct path_step *step)
{
	return step->has_stack ? events_site(report->events, &report->sites, step->context) : NULL;
}

static int make_links(struct report *report)
{
	const struct path_step *before = NULL;

	ARRAY_FOREACH(step, report->path->steps) {
		bool continues = before && before->thread == step->thread &&
				 label_of(report, before->context, LABEL_PROCESS) ==
					 label_of(report, step->context, LABEL_PROCESS);
		if (!continues && ARRAY_PUSH(report->links, (struct link){ step->start_ns, 0, 0, step->context }))
			return -ENOMEM;

		struct link *link = &report->links.items[report->links.count - 1];
		link->length_ns += step->end_ns - step->start_ns;
		link->running_ns += step->activity == ACTIVITY_RUNNING ? step->end_ns - step->start_ns : 0;
		if (label_of(report, step->context, LABEL_CMDLINE))
			link->context = step->context;
		before = step;
	}
	return 0;
}

static int compare_uses(const void *left, const void *right)
{
	uint64_t one = ((const struct use *)left)->ns, other = ((const struct use *)right)->ns;
	return (one < other) - (one > other);
}

static int make_uses(struct report *report)
{
	CLEANUP(table_release) struct table sums = TABLE_OF(struct use_key, uint64_t);

	ARRAY_FOREACH(step, report->path->steps) {
		const char *reason = reason_of(report, step);
		bool has_site = is_wait(step) && strcmp(reason, reason_name(REASON_CPU)) != 0;
		struct use_key key = { label_of(report, step->context, LABEL_PROCESS), reason, object_of(report, step),
				       has_site ? site_of(report, step) : NULL };
		uint64_t *sum = table_insert(&sums, &key, NULL);
		if (!sum)
			return -ENOMEM;
		*sum += step->end_ns - step->start_ns;
	}
	TABLE_FOREACH(uint64_t, sum, &sums)
		if (ARRAY_PUSH(report->uses, (struct use){ *(const struct use_key *)table_key(&sums, sum), *sum }))
			return -ENOMEM;
	if (report->uses.count)
		qsort(report->uses.items, report->uses.count, sizeof(struct use), compare_uses);
	return 0;
}

static uint64_t path_ns(const struct critical_path *path)
{
	return path->end_ns - path->start_ns;
}

static struct quantity percent_of(uint64_t part_ns, uint64_t whole_ns)
{
	return sheet_cell("%.0f%%", 100 * (double)part_ns / (double)whole_ns);
}

static void write_uses(const struct report *report, size_t limit, FILE *stream)
{
	uint64_t whole_ns = path_ns(report->path), left_ns = whole_ns;

	fputs("\nWhat it was spent on:\n", stream);
	for (size_t i = 0; i < report->uses.count; i++) {
		const struct use *use = &report->uses.items[i];
		if (limit && (i == limit || use->ns < whole_ns / SMALLEST_PART))
			break;
		fprintf(stream, "%9s %5s  %s: ", units_duration(use->ns).text, percent_of(use->ns, whole_ns).text,
			use->key.process ?: "[unknown]");
		event_write_reason(use->key.reason, use->key.object, stream);
		fputs(use->key.site ? ", in " : "", stream);
		event_write_cut(use->key.site ?: "", MAX_TEXT_BYTES, stream);
		fputc('\n', stream);
		left_ns -= use->ns;
	}
	if (left_ns)
		fprintf(stream, "%9s %5s  on smaller things\n", units_duration(left_ns).text,
			percent_of(left_ns, whole_ns).text);
}

static size_t count_links(const struct report *report, uint64_t least_ns)
{
	size_t count = 0;

	ARRAY_FOREACH(link, report->links)
		count += link->length_ns >= least_ns;
	return count;
}

static void write_links(const struct report *report, size_t limit, FILE *stream)
{
	uint64_t least_ns = limit ? path_ns(report->path) / SMALLEST_PART + 1 : 0, left_ns = 0;

	while (limit && count_links(report, least_ns) > limit)
		least_ns += least_ns / 4 + 1;
	if (count_links(report, least_ns))
		fprintf(stream, "\n%9s %9s %8s  %s\n", "AFTER", "LENGTH", "RUNNING", "THREAD");
	ARRAY_FOREACH(link, report->links) {
		const char *command = label_of(report, link->context, LABEL_CMDLINE);
		if (link->length_ns < least_ns) {
			left_ns += link->length_ns;
			continue;
		}
		fprintf(stream, "%9s %9s %8s  ", units_duration(link->start_ns - report->path->start_ns).text,
			units_duration(link->length_ns).text, percent_of(link->running_ns, link->length_ns).text);
		event_write_thread(report->events, link->context, stream);
		fputs(command ? ": " : "", stream);
		event_write_cut(command ?: "", MAX_COMMAND_BYTES, stream);
		fputc('\n', stream);
	}
	if (left_ns)
		fprintf(stream, "%9s %9s %8s  in %zu short links; --limit 0 shows all\n", "",
			units_duration(left_ns).text, "", report->links.count - count_links(report, least_ns));
}

static uint64_t largest_step_ns(const struct events *events)
{
	uint64_t step_ns = 0;

	ARRAY_FOREACH(coverage, events->coverage)
		step_ns = MAX(step_ns, coverage->step_ns);
	return step_ns;
}

int critical_path_write(const struct critical_path *path, size_t limit, FILE *stream)
{
	const struct events *events = path->events;
	const struct event_thread *thread = &events->threads.items[path->thread];
	CLEANUP(report_release) struct report report = { path, events, .sites.profile = events->profile };

	if (make_links(&report) || make_uses(&report))
		return -ENOMEM;
	event_write_thread(events, events->list.items[thread->first + thread->count - 1].context, stream);
	fprintf(stream, " took %s from %s. The chain that set this length:\n", units_duration(path_ns(path)).text,
		event_moment(path->start_ns).text);
	write_links(&report, limit, stream);
	write_uses(&report, limit, stream);
	fprintf(stream, "\nNot seen: Waits shorter than %s are sampled; the others of them count as running.\n",
		units_duration(largest_step_ns(events)).text);
	if (path->unfollowed_ns > path_ns(path) / SMALLEST_PART)
		fprintf(stream, "          Who ended %s of these waits was not recorded; run ebprofd with --wakers.\n",
			units_duration(path->unfollowed_ns).text);
	return 0;
}

static json_t *step_json(struct report *report, const struct path_step *step)
{
	const struct events *events = report->events;
	const struct event_thread *thread = &events->threads.items[step->thread];

	return json_pack("{sI sI sI sI so so so ss ss so so}", "start_ns", (json_int_t)step->start_ns, "duration_us",
			 (json_int_t)(step->end_ns / NS_PER_US - step->start_ns / NS_PER_US), "pid",
			 (json_int_t)thread->pid, "tid", (json_int_t)thread->tid, "process",
			 event_label_json(events, step->context, LABEL_PROCESS), "thread",
			 event_label_json(events, step->context, LABEL_THREAD), "cmdline",
			 event_label_json(events, step->context, LABEL_CMDLINE), "activity",
			 activity_name(step->activity) ?: "unknown", "reason", reason_of(report, step), "object",
			 event_text_json(object_of(report, step)), "site", event_text_json(site_of(report, step)));
}

int critical_path_write_json(const struct critical_path *path, FILE *stream)
{
	const struct events *events = path->events;
	CLEANUP(report_release) struct report report = { path, events, .sites.profile = events->profile };
	json_t *steps = json_array();

	ARRAY_FOREACH(step, path->steps)
		steps = event_append_json(steps, step_json(&report, step));
	return json_output_write(json_pack("{sI sI sI sI sI so}", "tid",
					   (json_int_t)events->threads.items[path->thread].tid, "start_ns",
					   (json_int_t)path->start_ns, "duration_us",
					   (json_int_t)(path->end_ns / NS_PER_US - path->start_ns / NS_PER_US),
					   "unfollowed_us", (json_int_t)(path->unfollowed_ns / NS_PER_US), "step_us",
					   (json_int_t)(largest_step_ns(events) / NS_PER_US), "steps", steps),
				 stream);
}
