/* Pyroscope's own protocol. The server limits and stores each series of a request by itself, so after an error some
 * could be stored and others not. A request therefore holds one series. */
#include "format/pprof.h"
#include "push.pb-c.h"
#include "push/request.h"

#define OWN_LABELS 4

/* Grafana knows a profile by its name, sample type and period type together. NULL leaves ours. */
static const struct {
	const char *name;
	struct pprof_period_type period_type;
} usual_types[KIND_COUNT] = {
	[KIND_CPU] = { .name = "process_cpu" },
	[KIND_LOCKS] = { "mutex", { "contentions", "count" } },
	[KIND_ALLOC] = { "memory", { "space", "bytes" } },
};

struct packer {
	const struct push_options *options;
	const struct description *description;
	struct push_requests *requests;
	struct push_service service;
	uint32_t series;
};

static const char *service_of(const struct profile *profile, uint32_t labels, void *context)
{
	struct packer *packer = context;

	packer->service = push_service_of(packer->options, profile, labels);
	return packer->service.name;
}

static size_t series_labels(const struct packer *packer, const char *service, Pyroscope__Label *ret)
{
	const struct push_options *options = packer->options;
	enum kind kind = packer->description->kind;
	const struct label own[OWN_LABELS] = {
		{ "__name__", usual_types[kind].name ?: kind_info(kind)->name },
		/* Or the server takes these for running totals, as Go's are, and stores their differences. */
		{ "__delta__", kind == KIND_ALLOC || kind == KIND_LOCKS ? "false" : "" },
		{ PUSH_SERVICE_LABEL, service },
		{ "host", packer->description->host },
	};

	size_t count = 0;
	for (size_t i = 0; i < OWN_LABELS + options->label_count; i++) {
		struct label label = i < OWN_LABELS ? own[i] : options->labels[i - OWN_LABELS];
		if (!label.value[0] || (i < OWN_LABELS && push_chosen_label(options, label.key)))
			continue;
		pyroscope__label__init(&ret[count]);
		ret[count].name = (char *)label.key;
		ret[count++].value = (char *)label.value;
	}
	return count;
}

static int add_request(struct packer *packer, const struct pprof_part *part, ProtobufCBinaryData pprof)
{
	Pyroscope__Label labels[OWN_LABELS + PUSH_MAX_CHOSEN_LABELS], *label_pointers[LENGTH(labels)];
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT, *sample_pointer = &sample;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_pointer = &series;
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	CLEANUP(memory_stream_release) struct memory_stream body = { 0 };

	sample.pprof = pprof;
	series.n_labels = series_labels(packer, part->service, labels);
	for (size_t i = 0; i < series.n_labels; i++)
		label_pointers[i] = &labels[i];
	series.labels = label_pointers;
	series.n_samples = request.n_series = 1;
	series.samples = &sample_pointer;
	request.series = &series_pointer;

	size_t size = pyroscope__request__get_packed_size(&request);
	if (ARRAY_RESERVE(body.bytes, size))
		return -ENOMEM;
	body.bytes.count = pyroscope__request__pack(&request, (uint8_t *)body.bytes.items);
	return push_requests_add(packer->requests, &body, size - pprof.len + part->size, packer->series);
}

static int add_part(const struct pprof_part *part, void *context)
{
	struct packer *packer = context;
	CLEANUP(memory_stream_release) struct memory_stream packed = { 0 };

	if (!part->number)
		packer->series = packer->requests->list.count;
	if (part->size > packer->options->max_request_bytes) {
		packer->requests->is_incomplete = true;
		return 0;
	}
	return push_compress(part->bytes, part->size, &packed)
		       ?: add_request(packer, part,
				      (ProtobufCBinaryData){ packed.bytes.count, (uint8_t *)packed.bytes.items });
}

int pyroscope_pack(const struct push_options *options, const struct profile *profile, struct push_requests *requests)
{
	struct packer packer = { .options = options,
				 .description = profile_description(profile),
				 .requests = requests };
	const struct pprof_splitter splitter = {
		.max_samples = options->max_samples,
		.max_bytes = options->max_request_bytes,
		.part_step_ns = PUSH_PART_STEP_NS,
		.period_type = usual_types[packer.description->kind].period_type,
		.service_of = service_of,
		.emit = add_part,
		.context = &packer,
	};

	return pprof_split(profile, &splitter);
}
