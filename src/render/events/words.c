#include "render/events/words.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "render/text/explanation_words.h"

#define MAX_NAME_BYTES 60
#define MAX_OBJECT_COLUMNS 80
#define SITE_COLUMNS 80
#define CONTINUATION_MASK 0xc0
#define CONTINUATION_BITS 0x80

struct quantity event_moment(uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
	struct tm calendar = { 0 };
	struct quantity moment;

	gmtime_r(&seconds, &calendar);
	size_t length = strftime(moment.text, sizeof(moment.text), "%Y-%m-%dT%H:%M:%S", &calendar);
	snprintf(moment.text + length, sizeof(moment.text) - length, ".%03uZ",
		 (unsigned)(time_ns % NS_PER_SECOND / NS_PER_MS));
	return moment;
}

void event_write_thread(const struct events *events, uint32_t context, FILE *stream)
{
	const char *process = events_label(events, context, label_names[LABEL_PROCESS]) ?: "[unknown]";
	const char *thread = events_label(events, context, label_names[LABEL_THREAD]) ?: process;
	uint32_t tid = events->threads.items[events->contexts.items[context].thread].tid;

	fputs(process, stream);
	if (strcmp(thread, process) != 0)
		fprintf(stream, " (%s)", thread);
	if (tid)
		fprintf(stream, " %" PRIu32, tid);
}

void event_write_cut(const char *text, size_t max_bytes, FILE *stream)
{
	int length = (int)strnlen(text, max_bytes);

	while (length && (text[length] & CONTINUATION_MASK) == CONTINUATION_BITS)
		length--;
	fprintf(stream, "%.*s%s", length, text, text[length] ? "..." : "");
}

void event_write_reason(const char *reason, const char *object, FILE *stream)
{
	enum wait_reason known = reason_find(reason);

	fprintf(stream, "%s%s", known ? explanation_phrase(known, object) : reason, object ? " " : "");
	event_write_cut(object ?: "", MAX_OBJECT_COLUMNS, stream);
}

void event_write_site(const struct events *events, struct sites *sites, uint32_t context, FILE *stream)
{
	struct stack stack = events_stack(events, context);
	size_t site = sites_find(sites, stack), columns = 0;
	const char *last = NULL;

	for (size_t i = site < stack.depth ? site + 1 : 0; i--;) {
		const char *name = profile_frame(events->profile, stack.frames[i]).name;
		if (last && (sites_origin(sites, stack.frames[i]) > sites_origin(sites, stack.frames[site]) ||
			     frame_is_unnamed(name) || !strcmp(name, last)))
			continue;
		columns += strnlen(name, MAX_NAME_BYTES) + strlen(" < ");
		if (last && columns > SITE_COLUMNS)
			break;
		fputs(last ? " < " : "", stream);
		event_write_cut(name, MAX_NAME_BYTES, stream);
		last = name;
	}
}

json_t *event_text_json(const char *text)
{
	return text ? json_string(text) : json_null();
}

json_t *event_label_json(const struct events *events, uint32_t context, enum label_id label)
{
	return event_text_json(events_label(events, context, label_names[label]));
}

json_t *event_append_json(json_t *list, json_t *item)
{
	if (!json_array_append_new(list, item))
		return list;
	json_decref(list);
	return NULL;
}

json_t *event_stack_json(const struct events *events, uint32_t context)
{
	struct stack stack = events_stack(events, context);
	json_t *list = json_array();

	for (size_t i = 0; list && i < stack.depth; i++) {
		struct frame frame = profile_frame(events->profile, stack.frames[i]);
		list = event_append_json(list, json_sprintf("%s%s", frame.name, frame_suffix(frame.type)));
	}
	return list;
}
