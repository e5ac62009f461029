/* Stored ranges as flame graphs, diffs and files. */
#include "format/format.h"
#include "format/pprof.h"
#include "profile/rescale.h"
#include "render/picture/flame.h"
#include "serve/routes.h"

static int read_stored_query(struct request *request, struct query *query)
{
	if (request_argument(request, "seconds"))
		return problem_set(&request->problem, -EINVAL,
				   "this path gives the past, by since and until; " SERVE_PPROF_PATH
				   " records from now");
	return request_read_query(request, query);
}

static int draw(struct request *request, enum flame_format format)
{
	CLEANUP(profile_free) struct profile *before = NULL;
	CLEANUP(profile_free) struct profile *after = NULL;
	struct flame_options options = { .format = format };
	struct query query = { 0 };
	struct diff diff;

	int err = read_stored_query(request, &query);
	if (err)
		return err;
	for (size_t i = 0; i < query.filter.where_count; i++)
		flame_note_filter(&options, "where", query.where_texts[i]);
	query.filter.flatten = query.filter.drop_time = true;
	err = request_sum(request, query.kind, &query.filter, &after);
	if (err)
		return err;

	if (!query.base_since_ns && !query.base_until_ns) {
		if (!profile_total(after))
			return problem_set(&request->problem, -ENODATA, "no samples in that range%s",
					   query.filter.where_count ? " have those labels" : "");
		return flame_write(after, &options, request->body);
	}

	query.filter.since_ns = query.base_since_ns;
	query.filter.until_ns = query.base_until_ns;
	request->kept_bytes = profile_bytes(after);
	err = request_sum(request, query.kind, &query.filter, &before);
	/* Two ranges of one recording are compared by rate, even if that was of a command. */
	if (!err)
		err = diff_prepare(before, after, &(struct diff_request){ .basis = DIFF_PER_SECOND }, &diff,
				   &request->problem);
	return err ? err : flame_write_diff(&diff, &options, request->body);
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
	if (query.base_since_ns || query.base_until_ns)
		return problem_set(&request->problem, -EINVAL, "this file holds one range; /flame.html compares two");

	query.filter.drop_time = true;
	query.filter.flatten = format->write != pprof_write;
	err = request_sum(request, query.kind, &query.filter, &profile);
	if (!err && format->write == folded_write)
		err = profile_use_highest_rate(profile);
	return err ? err : format_write(format, profile, request->body);
}
