#include "render/text/graph.h"

#include <math.h>
#include <string.h>

#include "analysis/calls.h"
#include "base/text.h"
#include "render/text/sheet.h"

#define HOT_COLOUR "#c0261b"
#define HOT_FILL "#fde3dc"
#define COLD_COLOUR "#6b7280"
#define COLD_FILL "#f3f4f6"
#define MIN_FONT_POINTS 10
#define EXTRA_FONT_POINTS 16
#define EXTRA_PEN_POINTS 5
#define NAME_LINE_CHARACTERS 60
#define MAX_NAME_CHARACTERS 240
/* Where time is spent says more than one more link in a chain of callers. */
#define SELF_PREFERENCE 3
/* Graphviz takes minutes over thousands of calls, and nobody could read them. */
#define MAX_CALLS_PER_FUNCTION 3
#define FIRST_NONCHARACTER 0xfffe
#define LAST_NONCHARACTER 0xffff

struct graph {
	struct intern names;
	struct function_weights tally;
	bool *drawn;
	size_t drawn_count;
	call_list calls;
	ARRAY(uint32_t) hot_path;
};

static void graph_release_cleanup(struct graph *graph)
{
	intern_release(&graph->names);
	function_weights_release_cleanup(&graph->tally);
	free(graph->drawn);
	free(graph->calls.items);
	free(graph->hot_path.items);
}

static double importance(const struct function_weights *tally, uint32_t function)
{
	struct function_weight weight = function_weights_weight(tally, function);
	return SELF_PREFERENCE * (double)weight.self + (double)weight.total;
}

static int compare_importance(const void *left_id, const void *right_id, void *tally)
{
	uint32_t left = *(const uint32_t *)left_id, right = *(const uint32_t *)right_id;

	if (importance(tally, left) != importance(tally, right))
		return importance(tally, left) > importance(tally, right) ? -1 : 1;
	return strcmp(function_weights_name(tally, left), function_weights_name(tally, right));
}

static int choose_functions(struct graph *graph, const struct graph_options *options)
{
	const struct function_weights *tally = &graph->tally;
	double min_weight = options->min_share * (double)profile_total(tally->profile);
	CLEANUP(free) uint32_t *functions = function_weights_sorted(tally, TALLY_BY_TOTAL);
	size_t count = 0;

	graph->drawn = calloc(tally->count + 1, sizeof(*graph->drawn));
	if (!functions || !graph->drawn)
		return -ENOMEM;
	while (count < tally->count && (double)function_weights_weight(tally, functions[count]).total >= min_weight)
		count++;
	qsort_r(functions, count, sizeof(*functions), compare_importance, &graph->tally);
	graph->drawn_count = options->max_functions ? MIN(count, options->max_functions) : count;
	for (size_t i = 0; i < graph->drawn_count; i++)
		graph->drawn[functions[i]] = true;
	return 0;
}

/* tally->count where the stack has ended. */
static uint32_t function_at(const struct function_weights *tally, const struct sample *sample, size_t depth)
{
	struct stack stack = profile_stack(tally->profile, sample->stack);
	return depth < stack.depth ? tally->function_of_frame[stack.frames[depth]] : tally->count;
}

/* The heaviest branch at each level of the call tree, so it is a path that was really taken. */
static int find_hot_path(struct graph *graph)
{
	const struct function_weights *tally = &graph->tally;
	size_t count = profile_sample_count(tally->profile);
	CLEANUP(free) struct sample *samples = calloc(count + 1, sizeof(*samples));
	CLEANUP(free) uint64_t *weights = calloc(tally->count + 1, sizeof(*weights));

	if (!samples || !weights)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		samples[i] = profile_samples(tally->profile)[i];

	for (size_t depth = 0;; depth++) {
		uint32_t heaviest = tally->count;
		size_t kept = 0;
		for (size_t i = 0; i < count; i++) {
			uint32_t function = function_at(tally, &samples[i], depth);
			weights[function] += samples[i].weight;
			heaviest = weights[function] > weights[heaviest] ? function : heaviest;
		}
		if (heaviest == tally->count)
			return 0;
		if (graph->drawn[heaviest] && ARRAY_PUSH(graph->hot_path, heaviest))
			return -ENOMEM;
		for (size_t i = 0; i < count; i++) {
			uint32_t function = function_at(tally, &samples[i], depth);
			weights[function] = 0;
			if (function == heaviest)
				samples[kept++] = samples[i];
		}
		count = kept;
	}
}

static bool is_hot_function(const struct graph *graph, uint32_t function)
{
	ARRAY_FOREACH(step, graph->hot_path)
		if (*step == function)
			return true;
	return false;
}

static bool is_hot_call(const struct graph *graph, const struct call *call)
{
	for (size_t i = 1; i < graph->hot_path.count; i++)
		if (graph->hot_path.items[i - 1] == call->caller && graph->hot_path.items[i] == call->callee)
			return true;
	return false;
}

/* Within quotes Graphviz still reads backslash codes and HTML entities. */
static void write_label(const char *text, size_t line_characters, size_t max_characters, FILE *stream)
{
	const char *end = text + strlen(text);

	for (size_t characters = 0; text < end; characters++) {
		uint32_t code_point = '?';
		size_t length = MAX(text_decode_utf8(text, end - text, &code_point), 1);
		if (characters == max_characters) {
			fputs("...", stream);
			return;
		}
		if (characters && characters % line_characters == 0)
			fputs("\\n", stream);
		if (code_point == '"' || code_point == '\\')
			fputc('\\', stream);
		if (code_point == '&')
			fputs("&amp;", stream);
		else if (code_point == FIRST_NONCHARACTER || code_point == LAST_NONCHARACTER)
			fputc('?', stream);
		else
			fwrite(text, 1, length, stream);
		text += length;
	}
}

static void write_weight(const struct profile *profile, const char *title, uint64_t weight, FILE *stream)
{
	struct quantity cells[SHEET_WEIGHT_CELLS] = { 0 };

	sheet_weight_cells(profile, weight, cells);
	fprintf(stream, "\\n%s %s (%s%s%s)", title, cells[0].text, cells[1].text, cells[2].text[0] ? " " : "",
		cells[2].text);
}

static void write_function(const struct graph *graph, uint32_t function, FILE *stream)
{
	const struct profile *profile = graph->tally.profile;
	struct function_weight weight = function_weights_weight(&graph->tally, function);
	bool hot = is_hot_function(graph, function);

	fprintf(stream, "  f%u [label=\"", function);
	write_label(function_weights_name(&graph->tally, function), NAME_LINE_CHARACTERS, MAX_NAME_CHARACTERS, stream);
	if (weight.self)
		write_weight(profile, "self", weight.self, stream);
	write_weight(profile, "total", weight.total, stream);
	fprintf(stream, "\", fontsize=%.0f%s];\n",
		MIN_FONT_POINTS + EXTRA_FONT_POINTS * sqrt((double)weight.self / (double)profile_total(profile)),
		hot ? ", class=hot, color=\"" HOT_COLOUR "\", fillcolor=\"" HOT_FILL "\", penwidth=2" : "");
}

static void write_call(const struct graph *graph, const struct call *call, bool hot, FILE *stream)
{
	const struct profile *profile = graph->tally.profile;
	double share = (double)call->weight / (double)profile_total(profile);

	fprintf(stream, "  f%u -> f%u [label=\" %s\", penwidth=%.1f, weight=%.0f%s%s];\n", call->caller, call->callee,
		description_format_weight(profile_description(profile), (double)call->weight).text,
		1 + EXTRA_PEN_POINTS * share, 1 + 100 * share, call->direct ? "" : ", style=dashed",
		hot ? ", class=hot, color=\"" HOT_COLOUR "\"" : "");
}

static int write_calls(const struct graph *graph, const struct graph_options *options, FILE *stream)
{
	CLEANUP(free) bool *reached = calloc(graph->tally.count + 1, sizeof(*reached));
	double min_weight = options->min_share * (double)profile_total(graph->tally.profile);
	size_t left_out = 0;

	if (!reached)
		return -ENOMEM;
	for (size_t i = 0; i < graph->calls.count; i++) {
		const struct call *call = &graph->calls.items[i];
		bool hot = is_hot_call(graph, call);
		bool clutters = i >= MAX_CALLS_PER_FUNCTION * graph->drawn_count ||
				(!call->direct && (double)call->weight < min_weight);
		if (hot || !reached[call->callee] || !options->max_functions || !clutters)
			write_call(graph, call, hot, stream);
		else
			left_out++;
		reached[call->callee] |= call->caller != call->callee;
	}

	const struct description *description = profile_description(graph->tally.profile);
	fprintf(stream, "  label=\"%s: %s\\n", description_title(description),
		sheet_describe_total(graph->tally.profile).text);
	write_label(description_summary(description).text, SIZE_MAX, SIZE_MAX, stream);
	fprintf(stream,
		"\\n%zu of %zu functions, %zu of %zu calls among them. Red is the hot path; dashed calls go through functions not shown.\\n \";\n",
		graph->drawn_count, graph->tally.count, graph->calls.count - left_out, graph->calls.count);
	return 0;
}

int graph_write(const struct profile *profile, const struct graph_options *options, FILE *stream)
{
	CLEANUP(graph_release) struct graph graph = { 0 };

	int err = function_weights_make(&graph.tally, profile, &graph.names);
	if (!err)
		err = choose_functions(&graph, options);
	if (!err)
		err = find_hot_path(&graph);
	if (!err)
		err = calls_collect(&graph.tally, graph.drawn, CALLS_AMONG, &graph.calls);
	if (err)
		return err;

	/* The size, in inches, shrinks a wide graph to a screen's width. */
	fputs("digraph profile {\n"
	      "  graph [fontname=Helvetica, fontsize=12, labelloc=t, pad=0.3, ranksep=0.3, size=\"14,1000\"];\n"
	      "  node [fontname=Helvetica, shape=box, style=\"rounded,filled\", color=\"" COLD_COLOUR
	      "\", fillcolor=\"" COLD_FILL "\"];\n"
	      "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.6, color=\"" COLD_COLOUR "\"];\n",
	      stream);
	for (size_t function = 0; function < graph.tally.count; function++)
		if (graph.drawn[function])
			write_function(&graph, function, stream);
	err = write_calls(&graph, options, stream);
	fputs("}\n", stream);
	return err;
}
