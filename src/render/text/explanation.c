#include "render/text/explanation.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "render/text/explanation_words.h"
#include "render/text/sheet.h"

#define COLUMNS 100
#define INDENT 17
#define MAX_NAME_BYTES 60
#define MAX_PACKAGE_PART_BYTES 20
#define MAX_TARGET_BYTES 50
#define MAX_CALLERS 8
/* The first finding may take a further line for its callers. */
#define FIRST_FINDING_LINES 2
#define SHOWN_SERVICES 5
#define SHOWN_IDLE_SITES 3
#define SHOWN_LIMITS 5
#define LEAST_SHOWN_SHARE 0.01

static struct quantity percent_of(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100 * (double)part / (double)whole : 0;
	return part && percent < 1 ? sheet_cell("<1%%") : sheet_cell("%.0f%%", percent);
}

static uint64_t busy_us(const struct explanation *explanation)
{
	return explanation->us[ACTIVITY_RUNNING] + explanation->us[ACTIVITY_STALLED];
}

/* Returns about how many columns it took. */
static int write_cut(const char *text, size_t max_bytes, FILE *stream)
{
	int length = (int)strnlen(text, max_bytes);

	while ((text[length] & 0xc0) == 0x80)
		length--;
	return fprintf(stream, "%.*s%s", length, text, text[length] ? "..." : "");
}

/* A long name loses the start of its package before its end, which says the most. */
static int write_name(const char *name, FILE *stream)
{
	const char *start = name, *package_end = name + strcspn(name, " (<[");

	while (strlen(start) > MAX_NAME_BYTES - (start > name ? strlen("...") : 0)) {
		size_t part = strcspn(start, "./");
		if (part > MAX_PACKAGE_PART_BYTES || start + part + 1 >= package_end)
			break;
		start += part + 1;
	}
	int columns = start > name ? fprintf(stream, "...") : 0;
	return columns + write_cut(start, MAX_NAME_BYTES - columns, stream);
}

static void write_heading(const struct explanation *explanation, FILE *stream)
{
	const struct time_use *use = explanation->use;
	const struct description *description = &use->description;
	uint64_t total = busy_us(explanation) + explanation->us[ACTIVITY_IDLE];
	const char *separator = "";

	if (strcmp(description->target_type, "host") == 0) {
		fprintf(stream, "host %s: ", description->host);
	} else if (description->target[0]) {
		fprintf(stream, "%s ", description->target_type);
		write_cut(description->target, MAX_TARGET_BYTES, stream);
		fputs(": ", stream);
	}
	if (use->threads.count)
		fprintf(stream, "%s thread%s ", description_format_count((double)use->threads.count).text,
			use->threads.count == 1 ? "" : "s");
	if (use->has_goroutines)
		fputs(use->threads.count ? "and their goroutines " : "the goroutines ", stream);
	else if (!use->threads.count)
		fputs("the threads ", stream);
	fprintf(stream, "spent %s", explanation_duration(total).text);
	if (description->duration_ns)
		fprintf(stream, " in a period of %s", units_duration(description->duration_ns).text);
	fputs("\n  ", stream);

	for (enum activity activity = ACTIVITY_RUNNING; activity < ACTIVITY_COUNT; activity++) {
		if (activity == ACTIVITY_RUNNING ? !use->has_running : !use->has_waits)
			continue;
		fprintf(stream, "%s%s %s (%s)", separator, activity_name(activity),
			explanation->us[activity] ? explanation_duration(explanation->us[activity]).text : "0 s",
			percent_of(explanation->us[activity], total).text);
		separator = "   ";
	}
	fputc('\n', stream);
}

static int write_services(const struct explanation *explanation, FILE *stream)
{
	CLEANUP(sheet_release) struct sheet sheet = { 0 };
	size_t count = MIN(explanation->services.count, (size_t)SHOWN_SERVICES);
	bool has_waits = explanation->use->has_waits;

	sheet_add(&sheet, &(struct sheet_row){ { sheet_cell("  RUNNING"), sheet_cell("%s", has_waits ? "STALLED" : ""),
						 sheet_cell("%s", has_waits ? "MOSTLY" : ""),
						 sheet_cell("%s", has_waits ? "IDLE" : "") },
					       .name = "SERVICE" });
	for (const struct service_time *service = explanation->services.items; count--; service++) {
		struct sheet_row row = { .name = service->service,
					 .cells[2] = sheet_cell("%s", reason_name(service->reason) ?: "") };
		for (enum activity activity = ACTIVITY_RUNNING; activity < ACTIVITY_COUNT; activity++)
			if (service->us[activity])
				row.cells[activity == ACTIVITY_IDLE ? 3 : activity - 1] =
					explanation_duration(service->us[activity]);
		if (!count && explanation->services.count > SHOWN_SERVICES)
			row.remark = sheet_cell("(and %zu more)", explanation->services.count - SHOWN_SERVICES);
		sheet_add(&sheet, &row);
	}
	fputc('\n', stream);
	return sheet_write(&sheet, stream);
}

static void write_what(const struct explanation *explanation, const struct finding *finding, FILE *stream)
{
	const char *call = explanation_frame_name(explanation, finding->stack, finding->call);
	const char *context = explanation_frame_name(explanation, finding->stack, finding->context);

	if (finding->activity == ACTIVITY_RUNNING) {
		fputs("running", stream);
		return;
	}
	/* These two only carry a wake-up, and say nothing of its cause. */
	if (finding->object[0] && strcmp(finding->object, "signalfd") != 0 && strcmp(finding->object, "eventfd") != 0) {
		fprintf(stream, "%s %s", explanation_phrase(finding->reason, true), finding->object);
		if (finding->object_count > 1)
			fprintf(stream, " and %zu more", finding->object_count - 1);
	} else {
		fputs(explanation_phrase(finding->reason, false), stream);
	}
	if (call && !finding_strikes_anywhere(finding->reason)) {
		fputs(", in ", stream);
		write_name(call, stream);
	}
	if (context && context != call && !finding_strikes_anywhere(finding->reason)) {
		fputs(", under ", stream);
		write_name(context, stream);
	}
}

/* The site, then as many of its callers as fit. Those without a name, and the runtime's, say nothing to the reader. */
static void write_where(struct explanation *explanation, const struct finding *finding, int column, int lines,
			FILE *stream)
{
	const char *site = explanation_frame_name(explanation, finding->stack, finding->site), *last = site;

	if (!site)
		return;
	column += write_name(site, stream);

	enum code_origin origin = sites_origin(&explanation->sites, finding->stack.frames[finding->site]);
	for (size_t i = finding->site, shown = 0; i-- && shown < MAX_CALLERS;) {
		const char *name = explanation_frame_name(explanation, finding->stack, i);
		if (sites_origin(&explanation->sites, finding->stack.frames[i]) > origin || frame_is_unnamed(name) ||
		    strcmp(name, last) == 0 || text_starts_with(name, "std::"))
			continue;
		if (column + strlen(" < ") + MIN(strlen(name), (size_t)MAX_NAME_BYTES) > COLUMNS + INDENT / 2) {
			if (!--lines)
				break;
			column = fprintf(stream, "\n%*s", INDENT + 1, "");
		}
		column += fprintf(stream, " < ") + write_name(name, stream);
		last = name;
		shown++;
	}
}

static void write_waits(struct explanation *explanation, const struct finding *finding, FILE *stream)
{
	const struct time_sum *sum = &finding->sum;
	const char *waker = explanation_frame_name(explanation, finding->waker, finding->waker.depth - 1);
	const char *waker_site = explanation_waker_site(explanation, finding);

	if (!sum->longest_us && !waker)
		return;
	fprintf(stream, "%*s", INDENT, "");
	if (sum->waits > 1)
		fprintf(stream, "%s waits, the longest %s", description_format_count((double)sum->waits).text,
			explanation_duration(sum->longest_us).text);
	else if (sum->longest_us)
		fprintf(stream, "%s %s", sum->waits ? "1 wait of" : "part of a wait of",
			explanation_duration(sum->longest_us).text);
	if (waker) {
		fprintf(stream, "%s%s ", sum->longest_us ? "; " : "",
			percent_of(MIN(finding->waker_us, sum->weight_us), sum->weight_us).text);
		if (strcmp(waker, "[still waiting]") == 0)
			fputs("had not ended", stream);
		else
			fprintf(stream, "ended by %s%s", waker, waker_site ? " in " : "");
		write_name(waker_site ?: "", stream);
	}
	fputc('\n', stream);
}

static void write_finding(struct explanation *explanation, const struct finding *finding, uint64_t whole_us,
			  bool is_first, bool shows_evidence, FILE *stream)
{
	bool names_service = explanation->services.count > 1 && strcmp(finding->service, finding->process) != 0;

	fprintf(stream, "%9s %5s  ", explanation_duration(finding->sum.weight_us).text,
		percent_of(finding->sum.weight_us, whole_us).text);
	write_what(explanation, finding, stream);

	int column = finding->activity == ACTIVITY_RUNNING ? INDENT + (int)strlen("running") + fprintf(stream, " in ")
							   : fprintf(stream, "\n%*s", INDENT, "");
	if (names_service)
		column += fprintf(stream, "%s, ", finding->service);
	if (finding->process[0])
		column += fprintf(stream, "%s: ", finding->process);
	if (finding_strikes_anywhere(finding->reason) && finding->activity != ACTIVITY_IDLE)
		column += fprintf(stream, "most of all in ");
	write_where(explanation, finding, column, is_first ? FIRST_FINDING_LINES : 1, stream);
	fputc('\n', stream);
	write_waits(explanation, finding, stream);
	if (shows_evidence && finding->activity != ACTIVITY_RUNNING)
		fprintf(stream, "%*s%s, because %s\n", INDENT, "", activity_name(finding->activity),
			evidence_sentence(finding->evidence));
}

static void write_list(struct explanation *explanation, const findings *list, uint64_t whole_us,
		       const struct explanation_options *options, FILE *stream)
{
	uint64_t left_us = 0, children_us = 0;
	size_t shown = 0, left = 0;

	ARRAY_FOREACH(finding, *list) {
		bool is_small = shown && options->limit == EXPLANATION_FINDINGS &&
				(double)finding->sum.weight_us < LEAST_SHOWN_SHARE * (double)whole_us;
		if (options->limit && finding->is_explained_by_child) {
			children_us += finding->sum.weight_us;
		} else if (options->limit && (shown == options->limit || is_small)) {
			left_us += finding->sum.weight_us;
			left++;
		} else {
			write_finding(explanation, finding, whole_us, !shown++, options->shows_evidence, stream);
		}
	}
	if (left)
		fprintf(stream, "%9s %5s  in %zu smaller finding%s\n", explanation_duration(left_us).text,
			percent_of(left_us, whole_us).text, left, left == 1 ? "" : "s");
	if (children_us)
		fprintf(stream, "%9s %5s  waiting for child processes, whose own time is above\n",
			explanation_duration(children_us).text, percent_of(children_us, whole_us).text);
}

static void write_idle_line(const struct explanation *explanation, FILE *stream)
{
	int column = fprintf(stream, "\nidle:");

	for (size_t i = 0; i < MIN(explanation->idle.count, (size_t)SHOWN_IDLE_SITES); i++) {
		const struct finding *finding = &explanation->idle.items[i];
		const char *site = explanation_frame_name(explanation, finding->stack, finding->site) ?: "";
		const char *where = explanation->services.count > 1 ? finding->process : "";
		if (i && column + INDENT + strlen(site) + strlen(where) > COLUMNS)
			break;
		column += fprintf(stream, "%s %s in %s%s", i ? "," : "",
				  explanation_duration(finding->sum.weight_us).text, where, where[0] ? ": " : "");
		column += write_name(site, stream);
	}
	fputc('\n', stream);
}

static void write_notes(const char *title, const struct notes *notes, size_t limit, FILE *stream)
{
	size_t count = notes_count(notes), shown = limit ? MIN(count, limit) : count;

	for (size_t i = 0; i < shown; i++)
		fprintf(stream, "%-*s %s\n", (int)strlen(title), i ? "" : title, notes_get(notes, i));
	if (shown < count)
		fprintf(stream, "%*s And %zu more; --limit 0 shows all.\n", (int)strlen(title), "", count - shown);
}

int explanation_write(struct explanation *explanation, const struct explanation_options *options, FILE *stream)
{
	CLEANUP(notes_release) struct notes limits = { 0 };
	CLEANUP(notes_release) struct notes commands = { 0 };
	uint64_t idle_us = explanation->us[ACTIVITY_IDLE];
	/* Where nearly nothing else happened, what the threads were idle in is the answer. */
	bool lists_idle = options->shows_evidence || explanation_is_all_idle(explanation);
	struct explanation_options few = *options;

	few.limit = lists_idle && !options->shows_evidence && options->limit == EXPLANATION_FINDINGS ? SHOWN_IDLE_SITES
												     : options->limit;
	write_heading(explanation, stream);
	if (explanation->services.count > 1 && write_services(explanation, stream))
		return -ENOMEM;
	if (busy_us(explanation)) {
		fprintf(stream, "\nWhere the %s of %s time went:\n", explanation_duration(busy_us(explanation)).text,
			explanation->use->has_waits ? "running and stalled" : "running");
		write_list(explanation, &explanation->busy, busy_us(explanation), &few, stream);
	}
	if (idle_us && lists_idle) {
		fprintf(stream, "\nWhere the %s of idle time went:\n", explanation_duration(idle_us).text);
		write_list(explanation, &explanation->idle, idle_us, &few, stream);
		fputc('\n', stream);
	} else if (idle_us) {
		write_idle_line(explanation, stream);
	} else {
		fputc('\n', stream);
	}
	explanation_list_limits(explanation, options, &limits);
	explanation_list_commands(explanation, options, &commands);
	write_notes("not seen:", &limits, options->limit ? SHOWN_LIMITS : 0, stream);
	write_notes("next:", &commands, 0, stream);
	return 0;
}
