#include "format/import/json_profile.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#define OTHER_JSON                                                                                                     \
	"is JSON, but neither speedscope nor a .cpuprofile; for a window, give its .folded or .pb.gz file or its directory"

bool json_profile_recognize(struct byte_view head)
{
	size_t at = 0;

	while (at < head.size && (head.bytes[at] == '[' || isspace((unsigned char)head.bytes[at])))
		at++;
	if (at == head.size || head.bytes[at++] != '{')
		return false;
	while (at < head.size && isspace((unsigned char)head.bytes[at]))
		at++;
	return at < head.size && head.bytes[at] == '"';
}

int json_profile_weight(double number, uint64_t *ret)
{
	if (number < 0)
		return -EDOM;
	if (!(number < (double)INT64_MAX))
		return -EOVERFLOW;
	*ret = (uint64_t)round(number);
	return 0;
}

/* An upper bound: every value but the first follows one of these characters. */
static size_t count_values(struct byte_view text)
{
	size_t count = 0;

	for (size_t i = 0; i < text.size; i++)
		count += text.bytes[i] == ',' || text.bytes[i] == '[' || text.bytes[i] == '{';
	return count;
}

static int parse(struct byte_stream *input, json_t **ret, struct problem *problem)
{
	struct byte_view whole;
	json_error_t error;

	int err = byte_stream_peek_all(input, JSON_PROFILE_MAX_BYTES, "JSON", &whole, problem);
	if (err)
		return err;
	if (count_values(whole) > JSON_PROFILE_MAX_VALUES)
		return problem_set(problem, -EFBIG,
				   "is past the limit of %d values for JSON; save it as pprof or folded text",
				   JSON_PROFILE_MAX_VALUES);

	/* jansson takes some failed allocations for bad syntax. */
	errno = 0;
	*ret = json_loadb(whole.bytes, whole.size, JSON_ALLOW_NUL, &error);
	if (*ret)
		return 0;
	if (errno == ENOMEM)
		return -ENOMEM;
	if (json_error_code(&error) == json_error_numeric_overflow)
		return problem_set(problem, -EBADMSG, "is JSON with a number that no profile has, at line %d: %s",
				   error.line, error.text);
	return problem_set(problem, -EBADMSG, "is JSON that is damaged or cut short, at line %d, column %d: %s",
			   error.line, error.column, error.text);
}

static int read_either(const json_t *root, struct profile *profile, struct problem *problem)
{
	if (json_is_array(json_object_get(root, "profiles")) && json_object_get(root, "shared"))
		return speedscope_read(root, profile, problem);
	if (json_is_array(json_object_get(root, "nodes")) || json_object_get(json_object_get(root, "head"), "hitCount"))
		return cpuprofile_read(root, profile, problem);
	/* What the inspector's Profiler.stop returns. */
	if (json_is_object(json_object_get(root, "profile")))
		return read_either(json_object_get(root, "profile"), profile, problem);
	return problem_set(problem, -EBADMSG, OTHER_JSON);
}

int json_profile_read(struct byte_stream *input, struct format_result *result, struct problem *problem)
{
	CLEANUP(json_decref) json_t *root = NULL;
	CLEANUP(profile_free) struct profile *profile = NULL;

	int err = parse(input, &root, problem) ?: profile_new(NULL, &profile) ?: read_either(root, profile, problem);
	if (err == -E2BIG)
		return problem_set(problem, err, "is past the limit of %d frames in a stack, or %d in all",
				   INPUT_MAX_DEPTH, JSON_PROFILE_MAX_FRAMES);
	if (err == -EDOM)
		return problem_set(problem, err, "has a negative weight, or a time that goes back");
	if (err == -EOVERFLOW)
		return problem_set(problem, err, "has weights that add up past the limit of 2^63");
	if (err)
		return err;
	profile_compact(profile);
	result->profile = TAKE(profile);
	return 0;
}
