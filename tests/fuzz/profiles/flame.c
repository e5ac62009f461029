/* Any two profiles can be drawn, and no name can get out of the data that a page holds. */
#include <jansson.h>
#include <string.h>

#include "format/format.h"
#include "profile/merge.h"
#include "render/picture/flame.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct profile *read_flat(const uint8_t *bytes, size_t size)
{
	CLEANUP(fclose) FILE *stream = fmemopen((void *)bytes, size, "r");
	struct format_result result = { 0 };
	struct profile *flat = NULL;

	if (stream && !format_read(stream, NULL, &result, NULL))
		profile_flatten(result.profile, &flat);
	profile_free(result.profile);
	return flat;
}

static void draw(const struct diff *diff, bool both, struct flame_options options)
{
	CLEANUP(free) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream || (both ? flame_write_diff(diff, &options, stream) : flame_write(diff->after, &options, stream)))
		abort();
	fclose(stream);
	if (options.format != FLAME_JSON)
		return;

	json_t *data = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
	if (!data || strpbrk(text, "<>&"))
		abort();
	json_decref(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 3)
		return 0;

	CLEANUP(profile_free) struct profile *before = read_flat(bytes + 1, size / 2);
	CLEANUP(profile_free) struct profile *after = read_flat(bytes + 1, size - 1);
	struct diff diff;
	if (!before || !after || diff_prepare(before, after, NULL, &diff, NULL))
		return 0;

	draw(&diff, bytes[0] & 1, (struct flame_options){ .format = FLAME_JSON });
	draw(&diff, bytes[0] & 1, (struct flame_options){ .format = FLAME_SVG, .reverse = bytes[0] & 2 });
	return 0;
}
