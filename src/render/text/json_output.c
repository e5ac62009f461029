#include "render/text/json_output.h"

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
	/* Not json_dumps(): when its buffer cannot grow in the middle of a key, it drops the key and carries on. */
	int failed = !value || json_dumpf(value, stream, JSON_INDENT(INDENT) | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));

	json_decref(value);
	if (failed)
		return ferror(stream) ? -errno : -ENOMEM;
	fputc('\n', stream);
	return 0;
}
