/* Stored ranges as flame graphs, diffs and files. */
#include "format/format.h"
#include "format/pprof.h"
#include "profile/rescale.h"
#include "render/picture/flame.h"
#include "serve/answers.h"
#include "serve/routes.h"

static int read_stored_query(struct request *request, struct query *query)
{
	if (request_argument(request, "seconds"))
		return problem_set(&request->problem, -EINVAL,
				   "this path gives the past, by since and until; " SERVE_PPROF_PATH
				   " records from now");
	return request_read_query(request, query);
}

/* Two ranges of one recording are compared by rate, even if that was of a command. */
static int draw_diff(struct request *request, struct query *query, const struct profile *after,
		     struct flame_options options)
{
	CLEANUP(profile_free) struct profile *before = NULL;
	struct description_line left_out;
	struct diff diff;

	if (query->base_since_ns || query->base_until_ns) {
		query->filter.since_ns = query->base_since_ns;
		query->filter.until_ns = query->base_until_ns;
	}
	if (query->is_against)
		query->where[query->filter.where_count - 1].is_negated ^= true;
	request->kept_bytes = profile_bytes(after);

	int err = request_sum(request, query->kind, &query->filter, &before);
	if (!err && query->is_against && !profile_total(before))
		return problem_set(&request->problem, -ENODATA,
				   "there is nothing else in that range to compare %s with",
				   query->where_texts[query->filter.where_count - 1]);
	if (!err)
		err = diff_prepare(before, after, &(struct diff_request){ .basis = DIFF_PER_SECOND }, &diff,
				   &request->problem);
	options.left_out = answer_left_out(request, &left_out);
	return err ?: flame_write_diff(&diff, &options, request->body);
}

static int draw(struct request *request, enum flame_format format)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	CLEANUP(census_release) struct census census = CENSUS_EMPTY;
	struct flame_options options = { .format = format };
	struct query query = { 0 };
	struct description_line left_out;

	int err = read_stored_query(request, &query);
	if (err)
		return err;
	answer_note_filters(&query, &options);
	profile_filter_keep_verdicts(&query.filter, query.kind);
	query.filter.flatten = query.filter.drop_time = true;
	query.filter.census = &census;
	err = request_sum(request, query.kind, &query.filter, &profile);
	if (err)
		return err;

	if (!profile_total(profile) && (query.is_against || !query_is_diff(&query)))
		return answer_nothing(request, &query);
	if (query_is_diff(&query))
		return draw_diff(request, &query, profile, options);
	options.left_out = answer_left_out(request, &left_out);
	return flame_write(profile, &options, request->body);
}

int serve_flame_data(struct request *request)
{
	return draw(request, FLAME_JSON);
}

int serve_flame_svg(struct request *request)
{
	return draw(request, FLAME_SVG);
}

int serve_flame_html(struct request *request)
{
	return draw(request, FLAME_HTML);
}

int serve_stored_profile(struct request *request)
{
	CLEANUP(profile_free) struct profile *profile = NULL;
	const struct format *format = format_find(request->path);
	struct query query = { 0 };

	int err = read_stored_query(request, &query);
	if (err)
		return err;
	if (query_is_diff(&query))
		return problem_set(&request->problem, -EINVAL, "this file holds one range; /flame.html compares two");

	query.filter.drop_time = true;
	query.filter.flatten = format->write != pprof_write;
	err = request_sum(request, query.kind, &query.filter, &profile);
	if (!err && format->write == folded_write)
		err = profile_use_highest_rate(profile);
	return err ? err : format_write(format, profile, request->body);
}
