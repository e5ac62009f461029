/* Any bytes as pprof, also those that would not be taken for it. */
#include "format/pprof.h"

#include "profile_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)data, size, "r");
	CLEANUP(byte_stream_free) struct byte_stream *input = NULL;
	struct format_request request = { .detail = size % DETAIL_COUNT, .drop_time = size / DETAIL_COUNT % 2 };
	struct format_result result = { 0 };

	if (stream && !byte_stream_new(stream, &input, NULL) && !pprof_read(input, &request, &result, NULL))
		exercise_profile(result.profile);
	profile_free(result.profile);
	return 0;
}
