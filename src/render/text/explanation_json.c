#include "base/clock.h"
#include "render/text/explanation_words.h"
#include "render/text/json_output.h"

static json_t *text_or_null(const char *text)
{
	return text && text[0] ? json_string(text) : json_null();
}

static json_t *count_if(bool is_known, uint64_t count)
{
	return is_known ? json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX)) : json_null();
}

/* Takes the item over. After a failure the list is NULL. */
static json_t *append(json_t *list, json_t *item)
{
	if (!json_array_append_new(list, item))
		return list;
	json_decref(list);
	return NULL;
}

static json_t *frames_json(const struct explanation *explanation, struct stack stack, bool is_reversed)
{
	json_t *list = json_array();

	for (size_t i = 0; list && i < stack.depth; i++) {
		struct frame frame =
			profile_frame(explanation->use->stacks, stack.frames[is_reversed ? stack.depth - 1 - i : i]);
		list = append(list, json_sprintf("%s%s", frame.name, frame_suffix(frame.type)));
	}
	return list;
}

static json_t *waker_json(struct explanation *explanation, const struct finding *finding)
{
	struct stack frames = { finding->waker.frames, finding->waker.depth - 1 };

	return json_pack("{ss so so so}", "thread", explanation_frame_name(explanation, finding->waker, frames.depth),
			 "site", text_or_null(explanation_waker_site(explanation, finding)), "weight_us",
			 count_if(true, finding->waker_us), "stack", frames_json(explanation, frames, true));
}

static json_t *finding_json(struct explanation *explanation, const struct finding *finding)
{
	bool is_wait = finding->activity != ACTIVITY_RUNNING, is_counted = finding->sum.longest_us;
	json_t *json = json_pack(
		"{ss so so so so so so so so so so so so so}", "activity", activity_name(finding->activity), "reason",
		text_or_null(is_wait ? reason_name(finding->reason) : "running"), "object",
		text_or_null(finding->object), "objects", count_if(true, finding->object_count), "site",
		text_or_null(explanation_frame_name(explanation, finding->stack, finding->site)), "call",
		text_or_null(is_wait ? explanation_frame_name(explanation, finding->stack, finding->call) : NULL),
		"context", text_or_null(explanation_frame_name(explanation, finding->stack, finding->context)),
		"process", text_or_null(finding->process), "service", text_or_null(finding->service), "weight_us",
		count_if(true, finding->sum.weight_us), "count", count_if(is_counted, finding->sum.waits), "max_us",
		count_if(is_counted, finding->sum.longest_us), "evidence",
		text_or_null(evidence_name(finding->evidence)), "stack",
		frames_json(explanation, finding->stack, false));

	if (json && finding->waker.depth && json_object_set_new(json, "waker", waker_json(explanation, finding))) {
		json_decref(json);
		return NULL;
	}
	return json;
}

static json_t *findings_json(struct explanation *explanation, const findings *found, size_t limit)
{
	json_t *list = json_array();

	for (size_t i = 0; list && i < (limit ? MIN(limit, found->count) : found->count); i++)
		list = append(list, finding_json(explanation, &found->items[i]));
	return list;
}

static json_t *time_json(const uint64_t us[ACTIVITY_COUNT])
{
	return json_pack("{so so so}", "running_us", count_if(true, us[ACTIVITY_RUNNING]), "stalled_us",
			 count_if(true, us[ACTIVITY_STALLED]), "idle_us", count_if(true, us[ACTIVITY_IDLE]));
}

static json_t *services_json(const struct explanation *explanation)
{
	json_t *list = json_array();

	ARRAY_FOREACH(service, explanation->services)
		list = append(list, json_pack("{so so}", "service", text_or_null(service->service), "time",
					      time_json(service->us)));
	return list;
}

static json_t *notes_json(const struct notes *notes)
{
	json_t *list = json_array();

	for (size_t i = 0; i < notes_count(notes); i++)
		list = append(list, json_string(notes_get(notes, i)));
	return list;
}

int explanation_write_json(struct explanation *explanation, const struct explanation_options *options, FILE *stream)
{
	CLEANUP(notes_release) struct notes limits = { 0 };
	CLEANUP(notes_release) struct notes commands = { 0 };
	const struct time_use *use = explanation->use;

	explanation_list_limits(explanation, options, &limits);
	explanation_list_commands(explanation, options, &commands);
	return json_output_write(
		json_pack("{so so so so so so so so so}", "time", time_json(explanation->us), "lost_us",
			  count_if(true, use->lost_us), "duration_us",
			  count_if(use->description.duration_ns, use->description.duration_ns / NS_PER_US), "threads",
			  count_if(true, use->threads.count), "findings",
			  findings_json(explanation, &explanation->busy, options->limit), "idle",
			  findings_json(explanation, &explanation->idle, options->limit), "services",
			  services_json(explanation), "not_seen", notes_json(&limits), "next", notes_json(&commands)),
		stream);
}
