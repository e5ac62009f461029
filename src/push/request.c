#include "push/request.h"

#include <string.h>

#include "base/table.h"
#include "base/text.h"
#include "format/sink.h"
#include "profile/labels.h"

#define SHORT_ID_LENGTH 12

void push_requests_release_cleanup(struct push_requests *requests)
{
	ARRAY_FOREACH(request, requests->list)
		free(request->bytes.items);
	free(requests->list.items);
}

int push_requests_add(struct push_requests *requests, struct memory_stream *body, size_t unpacked_bytes,
		      uint32_t series)
{
	if (ARRAY_RESERVE(requests->list, 1))
		return -ENOMEM;

	struct push_request *request = &requests->list.items[requests->list.count++];
	*request = (struct push_request){
		.unpacked_bytes = unpacked_bytes,
		.series = series,
		.digest = hash_bytes(body->bytes.items, body->bytes.count) >> 1,
	};
	request->bytes.count = body->bytes.count;
	request->bytes.items = TAKE(body->bytes.items);
	return 0;
}

int push_compress(const void *bytes, size_t size, struct memory_stream *ret)
{
	CLEANUP(sink_free) struct sink *sink = NULL;
	if (memory_stream_open(ret, SIZE_MAX) || sink_new(ret->file, true, &sink))
		return -ENOMEM;

	sink_write(sink, bytes, size);
	return sink_finish(sink) ?: memory_stream_close(ret);
}

const char *push_chosen_label(const struct push_options *options, const char *key)
{
	for (size_t i = 0; i < options->label_count; i++)
		if (!strcmp(options->labels[i].key, key))
			return options->labels[i].value;
	return NULL;
}

static bool is_asked_for(const struct push_options *options, const char *key)
{
	for (size_t i = 0; i < options->kept_label_count; i++)
		if (!strcmp(key, options->kept_labels[i]))
			return true;
	return false;
}

/* A store makes a series of each set of labels, and limits their number. */
static bool is_sent_by_default(const struct push_options *options, const struct label *label)
{
	enum label_id id = label_find(label->key);

	/* OTLP has attributes of its own for these. The cgroup gives the container's ID. */
	if (options->protocol == PUSH_OTLP &&
	    (id == LABEL_PID || id == LABEL_THREAD || id == LABEL_TID || id == LABEL_CGROUP))
		return true;
	/* A scope's name is made up anew for each session or container. */
	return label_is_steady(id) && !(id == LABEL_UNIT && text_ends_with(label->value, ".scope"));
}

static void relabel(struct label *labels, size_t count, const void *context)
{
	const struct push_options *options = context;
	for (struct label *label = labels; label < labels + count; label++) {
		bool asked = is_asked_for(options, label->key);
		if (!label->value || !(asked || is_sent_by_default(options, label)) ||
		    push_chosen_label(options, label->key))
			label->value = NULL;
		else if (!asked && !strcmp(label->key, "process") && text_starts_with(label->value, "kworker/"))
			label->value = "kworker";
	}
}

static bool is_bare_id(const char *container)
{
	return strlen(container) == SHORT_ID_LENGTH && strspn(container, "0123456789abcdef") == SHORT_ID_LENGTH;
}

struct push_service push_service_of(const struct push_options *options, const struct profile *profile, uint32_t labels)
{
	const char *chosen = push_chosen_label(options, PUSH_SERVICE_LABEL);
	const char *namespace = profile_label(profile, labels, "namespace");
	const char *container = profile_label(profile, labels, "container");
	const char *unit = profile_label(profile, labels, "unit");
	const char *process = profile_label(profile, labels, "process") ?: "unknown";
	struct push_service service;

	/* The kernel has a "ksoftirqd/N" for each CPU. */
	size_t length = strcspn(process, "/");
	bool per_cpu = length && process[length] && process[length + 1] >= '0' && process[length + 1] <= '9';
	if (container && is_bare_id(container))
		container = process;

	if (namespace && !chosen)
		snprintf(service.name, sizeof(service.name), "%s/%s", namespace, container ?: process);
	else if (chosen || container || unit)
		snprintf(service.name, sizeof(service.name), "%s", chosen ?: container ?: unit);
	else
		snprintf(service.name, sizeof(service.name), "%.*s", (int)(per_cpu ? length : strlen(process)),
			 process);
	text_make_printable(service.name);
	return service;
}

int push_requests_make(const struct push_options *options, const struct store *store, uint64_t stem,
		       const struct metadata *metadata, struct push_requests *requests, struct problem *problem)
{
	struct profile_filter filter = options->filter;
	filter.drop_time = true;
	filter.relabel = relabel;
	filter.relabel_context = options;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
		CLEANUP(profile_free) struct profile *profile = NULL;
		if (!metadata->kinds[kind].is_on || (options->kind && options->kind != kind))
			continue;

		filter.wants_activity = kind != KIND_CPU;
		int err = store_read_profile(store, stem, metadata, kind, &filter, &profile, problem);
		if (err)
			return err;
		profile_compact(profile);
		profile_edit_description(profile)->kind = kind;
		description_set_text(profile_edit_description(profile)->host, metadata->host);
		err = (options->protocol == PUSH_OTLP ? otlp_pack : pyroscope_pack)(options, profile, requests);
		if (err)
			return err;
	}
	return 0;
}
