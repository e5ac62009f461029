#include "push/request.h"

#include <string.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "format/pprof.h"
#include "profile/labels.h"
#include "push.pb-c.h"

#define SERVICE_LABEL "service_name"
#define OWN_LABELS 4
#define SHORT_ID_LENGTH 12

/* Where Pyroscope has a name of its own for a kind, its pages know the profile by it. */
static const char *const profile_names[KIND_COUNT] = {
	[KIND_CPU] = "process_cpu",
	[KIND_LOCKS] = "mutex",
	[KIND_ALLOC] = "memory",
};

struct packer {
	const struct push_options *options;
	push_sender *send;
	void *context;
	struct profile *profiles[KIND_COUNT];
	enum kind kind;
	char host[DESCRIPTION_TEXT_SIZE];
	char service[PUSH_MAX_LABEL_BYTES];
	ARRAY(uint8_t) bytes;
	size_t unpacked_bytes;
	bool oversize;
};

static void packer_release_cleanup(struct packer *packer)
{
	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++)
		profile_free(packer->profiles[kind]);
	free(packer->bytes.items);
}

static bool is_among(const char *key, const char *const *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(key, keys[i]))
			return true;
	return false;
}

static const char *chosen_value(const struct push_options *options, const char *key)
{
	for (size_t i = 0; i < options->label_count; i++)
		if (!strcmp(options->labels[i].key, key))
			return options->labels[i].value;
	return NULL;
}

static void relabel(struct label *labels, size_t count, const void *context)
{
	const struct push_options *options = context;
	for (struct label *label = labels; label < labels + count; label++) {
		bool asked = is_among(label->key, options->kept_labels, options->kept_label_count);
		/* Pyroscope makes a series of each set of labels, and limits their number.
		 * A scope's name is made up anew for each session or container. */
		bool steady = label_is_steady(label_find(label->key)) &&
			      !(!strcmp(label->key, "unit") && text_ends_with(label->value, ".scope"));
		if (!(asked || steady) || chosen_value(options, label->key))
			label->value = NULL;
		else if (!asked && !strcmp(label->key, "process") && text_starts_with(label->value, "kworker/"))
			label->value = "kworker";
	}
}

static bool is_bare_id(const char *container)
{
	return strlen(container) == SHORT_ID_LENGTH && strspn(container, "0123456789abcdef") == SHORT_ID_LENGTH;
}

static const char *service_of(const struct profile *profile, uint32_t labels, void *context)
{
	struct packer *packer = context;
	const char *chosen = chosen_value(packer->options, SERVICE_LABEL);
	if (chosen)
		return chosen;

	const char *namespace = profile_label(profile, labels, "namespace");
	const char *container = profile_label(profile, labels, "container");
	const char *process = profile_label(profile, labels, "process") ?: "unknown";
	if (container && is_bare_id(container))
		container = process;
	if (namespace) {
		snprintf(packer->service, sizeof(packer->service), "%s/%s", namespace, container ?: process);
		text_make_printable(packer->service);
		return packer->service;
	}
	if (container || profile_label(profile, labels, "unit"))
		return container ?: profile_label(profile, labels, "unit");

	/* The kernel has a "ksoftirqd/N" for each CPU. */
	size_t length = strcspn(process, "/");
	bool per_cpu = length && process[length] && process[length + 1] >= '0' && process[length + 1] <= '9';
	snprintf(packer->service, sizeof(packer->service), "%.*s", (int)(per_cpu ? length : strlen(process)), process);
	return packer->service;
}

static int flush(struct packer *packer, bool last)
{
	struct push_request request = {
		.bytes = packer->bytes.items,
		.size = TAKE_OR(packer->bytes.count, 0),
		.unpacked_bytes = TAKE_OR(packer->unpacked_bytes, 0),
		.last = last,
	};
	return request.size ? packer->send(&request, packer->context) : 0;
}

static int compress(const struct pprof_part *part, struct memory_stream *ret)
{
	CLEANUP(sink_free) struct sink *sink = NULL;
	if (memory_stream_open(ret, SIZE_MAX) || sink_new(ret->file, true, &sink))
		return -ENOMEM;

	sink_write(sink, part->bytes, part->size);
	return sink_finish(sink) ?: memory_stream_close(ret);
}

static size_t series_labels(const struct packer *packer, const char *service, Pyroscope__Label *ret)
{
	const struct push_options *options = packer->options;
	const struct label own[OWN_LABELS] = {
		{ "__name__", profile_names[packer->kind] ?: kind_info(packer->kind)->name },
		/* Or the server takes these for running totals, as Go's are, and stores their differences. */
		{ "__delta__", packer->kind == KIND_ALLOC || packer->kind == KIND_LOCKS ? "false" : "" },
		{ SERVICE_LABEL, service },
		{ "host", packer->host },
	};

	size_t count = 0;
	for (size_t i = 0; i < OWN_LABELS + options->label_count; i++) {
		struct label label = i < OWN_LABELS ? own[i] : options->labels[i - OWN_LABELS];
		if (!label.value[0] || (i < OWN_LABELS && chosen_value(options, label.key)))
			continue;
		pyroscope__label__init(&ret[count]);
		ret[count].name = (char *)label.key;
		ret[count++].value = (char *)label.value;
	}
	return count;
}

/* Requests laid end to end are read as one, with all their series. */
static int append_series(struct packer *packer, const struct pprof_part *part, ProtobufCBinaryData pprof)
{
	Pyroscope__Label labels[OWN_LABELS + PUSH_MAX_CHOSEN_LABELS], *label_pointers[LENGTH(labels)];
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT, *sample_pointer = &sample;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_pointer = &series;
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;

	sample.pprof = pprof;
	series.n_labels = series_labels(packer, part->service, labels);
	for (size_t i = 0; i < series.n_labels; i++)
		label_pointers[i] = &labels[i];
	series.labels = label_pointers;
	series.n_samples = request.n_series = 1;
	series.samples = &sample_pointer;
	request.series = &series_pointer;

	size_t size = pyroscope__request__get_packed_size(&request), unpacked_bytes = size - pprof.len + part->size;
	int err =
		packer->unpacked_bytes + unpacked_bytes > packer->options->max_request_bytes ? flush(packer, false) : 0;
	if (err || ARRAY_RESERVE(packer->bytes, size))
		return err ?: -ENOMEM;

	packer->bytes.count += pyroscope__request__pack(&request, packer->bytes.items + packer->bytes.count);
	packer->unpacked_bytes += unpacked_bytes;
	return 0;
}

static int add_part(const struct pprof_part *part, void *context)
{
	struct packer *packer = context;
	if (part->size > packer->options->max_request_bytes) {
		packer->oversize = true;
		return 0;
	}

	CLEANUP(memory_stream_release) struct memory_stream packed = { 0 };
	int err = compress(part, &packed);
	return err
		       ?: append_series(packer, part,
					(ProtobufCBinaryData){ packed.bytes.count, (uint8_t *)packed.bytes.items });
}

static int read_profiles(struct packer *packer, const struct store *store, uint64_t stem,
			 const struct metadata *metadata, struct problem *problem)
{
	const struct push_options *options = packer->options;
	struct profile_filter filter = options->filter;
	filter.drop_time = true;
	filter.relabel = relabel;
	filter.relabel_context = options;

	for (enum kind kind = KIND_CPU; kind < KIND_COUNT; kind++) {
		if (!metadata->kinds[kind].is_on || (options->kind && options->kind != kind))
			continue;

		filter.wants_activity = kind != KIND_CPU;
		int err = store_read_profile(store, stem, metadata, kind, &filter, &packer->profiles[kind], problem);
		if (err)
			return err;
		profile_compact(packer->profiles[kind]);
	}
	return 0;
}

int push_request_window(const struct push_options *options, const struct store *store, uint64_t stem,
			const struct metadata *metadata, push_sender *send, void *context, struct problem *problem)
{
	CLEANUP(packer_release) struct packer packer = { .options = options, .send = send, .context = context };
	description_set_text(packer.host, metadata_describe(metadata, KIND_CPU).host);
	const struct pprof_splitter splitter = {
		.max_samples = options->max_samples,
		.max_bytes = options->max_request_bytes,
		.service_of = service_of,
		.emit = add_part,
		.context = &packer,
	};

	int err = read_profiles(&packer, store, stem, metadata, problem);
	for (packer.kind = KIND_CPU; !err && packer.kind < KIND_COUNT; packer.kind++)
		if (packer.profiles[packer.kind])
			err = pprof_split(packer.profiles[packer.kind], &splitter);
	err = err ?: flush(&packer, true);
	if (!err && packer.oversize)
		return problem_set(problem, -EMSGSIZE, "a single stack is larger than --max-request-size");
	return err;
}
