/* Any bytes, by way of gzip, UTF-16 and the telling of formats. */
#include "profile_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)data, size, "r");
	struct format_result result = { 0 };
	struct problem problem = { "" };

	if (!stream)
		return 0;
	if (!format_read(stream, NULL, &result, &problem))
		exercise_profile(result.profile);
	else if (!problem.text[0])
		abort();
	profile_free(result.profile);
	return 0;
}
