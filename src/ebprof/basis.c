#include "ebprof/basis.h"

#include <string.h>

#define MIN_WORK 1e-12
#define MAX_WORK 1e30
#define NOTABLE_DURATION_RATIO 1.1

static const struct {
	const char *option;
	enum diff_basis basis;
} choices[] = {
	{ "work", DIFF_PER_WORK },
	{ "normalize", DIFF_SHARE },
	{ "per-second", DIFF_PER_SECOND },
	{ "total", DIFF_TOTAL },
};

/* How many numbers there were, or 0 if they are not all fit. */
static size_t parse_numbers(const char *text, double *numbers, size_t max_count)
{
	for (size_t count = 0; count < max_count;) {
		char *end = NULL;
		double number = strtod(text, &end);
		if (!(number >= MIN_WORK && number <= MAX_WORK) || (*end && *end != ','))
			return 0;
		numbers[count++] = number;
		if (!*end)
			return count;
		text = end + 1;
	}
	return 0;
}

static int parse_work(const char *text, size_t before_count, size_t runs, double *work)
{
	size_t count = parse_numbers(text, work, runs);

	if (count != 2 && count != runs) {
		log_error("--work %s: give two numbers above 0, such as 120000,95000%s", text,
			  runs > 2 ? ", or one for each run" : "");
		return -EINVAL;
	}
	double before = work[0], after = work[1];
	for (size_t run = 0; count == 2 && run < runs; run++)
		work[run] = run < before_count ? before : after;
	return 0;
}

int basis_parse(const struct invocation *invocation, size_t before_count, size_t after_count, enum diff_basis *ret,
		double *work)
{
	enum diff_basis basis = DIFF_AUTOMATIC;

	for (size_t i = 0; i < LENGTH(choices); i++) {
		if (!invocation_value(invocation, choices[i].option))
			continue;
		if (basis) {
			log_error("give only one of --work, --normalize, --per-second and --total");
			return -EINVAL;
		}
		basis = choices[i].basis;
	}
	if (basis == DIFF_PER_WORK &&
	    parse_work(invocation_value(invocation, "work"), before_count, before_count + after_count, work))
		return -EINVAL;
	*ret = basis;
	return 0;
}

void basis_warn(const struct profile *const *runs, size_t count, enum diff_basis requested, enum diff_basis used)
{
	uint64_t shortest_ns = UINT64_MAX, longest_ns = 0;
	bool all_commands = true;

	for (size_t i = 0; i < count; i++) {
		const struct description *description = profile_description(runs[i]);
		shortest_ns = MIN(shortest_ns, description->duration_ns);
		longest_ns = MAX(longest_ns, description->duration_ns);
		all_commands &= strcmp(description->target_type, "command") == 0;
	}
	if (!requested && used == DIFF_TOTAL && !all_commands && shortest_ns &&
	    (double)longest_ns > NOTABLE_DURATION_RATIO * (double)shortest_ns)
		log_warning(
			"the profiles last from %s to %s and their totals are compared; if they watched a service, give --per-second",
			units_duration(shortest_ns).text, units_duration(longest_ns).text);
}
