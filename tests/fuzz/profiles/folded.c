/* Any bytes, by way of gzip, UTF-16 and the telling of formats. */
#include "format/folded_sum.h"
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

	CLEANUP(folded_sum_free) struct folded_sum *sum = NULL;
	if (!fseek(stream, 0, SEEK_SET) && !folded_sum_new(&sum))
		folded_sum_add(sum, stream, &(struct description){ 0 },
			       result.profile ? profile_total(result.profile) : 0);
	profile_free(result.profile);
	return 0;
}
