/* Any bytes as speedscope or a .cpuprofile, also those that would not be taken for it. */
#include "format/import/json_profile.h"

#include "profile_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)data, size, "r");
	CLEANUP(byte_stream_free) struct byte_stream *input = NULL;
	struct format_result result = { 0 };
	struct problem problem = { "" };

	if (!stream || byte_stream_new(stream, &input, NULL))
		return 0;
	if (!json_profile_read(input, &result, &problem))
		exercise_profile(result.profile);
	else if (!problem.text[0])
		abort();
	profile_free(result.profile);
	return 0;
}
