#include "report/json_output.h"

#include <errno.h>

#define INDENT 2
#define SIGNIFICANT_DIGITS 15

json_t *json_output_weight(const struct description *description, uint64_t weight)
{
	uint64_t per_unit = description_weight_per_unit(description);

	if (weight % per_unit == 0 && weight / per_unit <= INT64_MAX)
		return json_integer((json_int_t)(weight / per_unit));
	return json_real((double)weight / (double)per_unit);
}

int json_output_write(json_t *value, FILE *stream)
{
	CLEANUP(free)
	char *text = value ? json_dumps(value, JSON_INDENT(INDENT) | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS)) : NULL;

	json_decref(value);
	if (!text)
		return -ENOMEM;
	fprintf(stream, "%s\n", text);
	return 0;
}
