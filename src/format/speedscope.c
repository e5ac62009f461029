#include "format/speedscope.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "format/pprof_terms.h"
#include "profile/merge.h"

static void put(struct sink *sink, const char *text)
{
	sink_write(sink, text, strlen(text));
}

static int put_bytes(const char *bytes, size_t size, void *sink)
{
	sink_write(sink, bytes, size);
	return 0;
}

/* Only strings go through jansson: a tree with a node for every frame of every stack would dwarf the profile. */
static int put_string(struct sink *sink, const char *text, const char *more)
{
	json_t *string = json_sprintf("%s%s", text, more);
	int failed = !string || json_dump_callback(string, put_bytes, sink, JSON_ENCODE_ANY);

	json_decref(string);
	return failed ? -ENOMEM : 0;
}

static int put_frames(const struct profile *flat, struct sink *sink)
{
	for (size_t id = 0; id < profile_frame_count(flat); id++) {
		struct frame frame = profile_frame(flat, id);
		put(sink, id ? ",\n{\"name\":" : "\n{\"name\":");
		if (put_string(sink, frame.name, frame_suffix(frame.type)))
			return -ENOMEM;
		put(sink, "}");
	}
	return 0;
}

static void put_stacks(const struct profile *flat, struct sink *sink)
{
	struct quantity number;

	for (size_t i = 0; i < profile_sample_count(flat); i++) {
		struct stack stack = profile_stack(flat, profile_samples(flat)[i].stack);
		put(sink, i ? ",\n[" : "\n[");
		for (size_t depth = 0; depth < stack.depth; depth++) {
			snprintf(number.text, sizeof(number.text), "%s%" PRIu32, depth ? "," : "", stack.frames[depth]);
			put(sink, number.text);
		}
		put(sink, "]");
	}
}

static void put_weight(const struct description *description, uint64_t weight, struct sink *sink)
{
	double ns_per_weight = description_ns_per_weight(description);
	struct quantity number;

	snprintf(number.text, sizeof(number.text), "%.17g",
		 ns_per_weight > 0 ? (double)weight * ns_per_weight
				   : (double)weight / (double)description_weight_per_unit(description));
	put(sink, number.text);
}

static const char *speedscope_unit(const struct description *description)
{
	if (description_ns_per_weight(description) > 0)
		return "nanoseconds";
	return description->unit == UNIT_BYTES ? "bytes" : "none";
}

static int put_description(const struct description *description, struct sink *sink)
{
	struct pprof_comment comment;
	const char *separator = "";

	snprintf(comment.text, sizeof(comment.text),
		 ",\n\"" SPEEDSCOPE_OWN_KEY "\":{\"start_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64 ",\"comments\":[",
		 MIN(description->start_ns, INT64_MAX), MIN(description->duration_ns, INT64_MAX));
	put(sink, comment.text);
	for (size_t i = 0; pprof_comment_make(description, i, &comment); i++) {
		if (!comment.text[0])
			continue;
		put(sink, separator);
		separator = ",";
		if (put_string(sink, comment.text, ""))
			return -ENOMEM;
	}
	put(sink, "]}");
	return 0;
}

int speedscope_write(const struct profile *profile, struct sink *sink)
{
	const struct description *description = profile_description(profile);
	CLEANUP(profile_free) struct profile *flat = NULL;

	int err = profile_flatten(profile, &flat);
	if (err)
		return err;

	put(sink, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
		  "\"exporter\":\"ebprof@" EBPROFD_VERSION "\",\n\"shared\":{\"frames\":[");
	if (put_frames(flat, sink))
		return -ENOMEM;
	put(sink, "]},\n\"profiles\":[{\"type\":\"sampled\",\"name\":");
	if (put_string(sink, description_title(description), ""))
		return -ENOMEM;
	put(sink, ",\"unit\":\"");
	put(sink, speedscope_unit(description));
	put(sink, "\",\"startValue\":0,\"endValue\":");
	put_weight(description, profile_total(flat), sink);
	put(sink, ",\n\"samples\":[");
	put_stacks(flat, sink);
	put(sink, "],\n\"weights\":[");
	for (size_t i = 0; i < profile_sample_count(flat); i++) {
		put(sink, i ? "," : "");
		put_weight(description, profile_samples(flat)[i].weight, sink);
	}
	put(sink, "]}]");
	err = put_description(profile_description(flat), sink);
	put(sink, "}\n");
	return err;
}
