/* OpenTelemetry's protocol for profiles, which is alpha. A resource is a process, and has one profile in a request. */
#include <math.h>
#include <string.h>

#include "profile/labels.h"
#include "push/otlp_dictionary.h"
#include "push/request.h"

#define CONTAINER_ID_LENGTH 64
#define OWN_ATTRIBUTES 3

/* Labels that have a name in the semantic conventions. The others keep theirs, on the sample. */
static const struct convention {
	const char *key;
	bool is_on_resource;
	bool is_number;
} conventions[LABEL_COUNT + 1] = {
	[LABEL_PID] = { "process.pid", true, true },
	[LABEL_PROCESS] = { "process.executable.name", true, false },
	[LABEL_CMDLINE] = { "process.command_line", true, false },
	[LABEL_CGROUP] = { "process.linux.cgroup", true, false },
	[LABEL_UNIT] = { "unit", true, false },
	[LABEL_CONTAINER] = { "container.name", true, false },
	[LABEL_POD] = { "k8s.pod.name", true, false },
	[LABEL_NAMESPACE] = { "k8s.namespace.name", true, false },
	[LABEL_THREAD] = { "thread.name", false, false },
	[LABEL_TID] = { "thread.id", false, true },
};

struct packer {
	const struct push_options *options;
	const struct profile *profile;
	struct push_requests *requests;
	/* The packed resources, and the number of each label set's. */
	struct intern resources;
	uint32_t *resource_ids;
	/* How many profiles each service has had, by its number. */
	struct intern services;
	ARRAY(uint32_t) profile_counts;
	/* Of the request in hand. */
	struct otlp_dictionary dictionary;
	otlp_bytes request;
	otlp_bytes samples;
	size_t sample_count;
};

static void packer_release_cleanup(struct packer *packer)
{
	intern_release(&packer->resources);
	free(packer->resource_ids);
	intern_release(&packer->services);
	free(packer->profile_counts.items);
	otlp_dictionary_release(&packer->dictionary);
	free(packer->request.items);
	free(packer->samples.items);
}

struct resource {
	Otlp__Resource message;
	Otlp__KeyValue attributes[OWN_ATTRIBUTES + LABEL_COUNT + PUSH_MAX_CHOSEN_LABELS];
	Otlp__KeyValue *pointers[OWN_ATTRIBUTES + LABEL_COUNT + PUSH_MAX_CHOSEN_LABELS];
	Otlp__AnyValue values[OWN_ATTRIBUTES + LABEL_COUNT + PUSH_MAX_CHOSEN_LABELS];
	struct push_service service;
	char container_id[CONTAINER_ID_LENGTH + 1];
};

static void add_attribute(struct resource *resource, const char *key, const char *value, bool is_number)
{
	size_t index = resource->message.n_attributes;

	if (!value || !value[0])
		return;
	resource->message.n_attributes++;
	resource->values[index] = otlp_value(value, is_number);
	resource->pointers[index] = &resource->attributes[index];
	otlp__key_value__init(&resource->attributes[index]);
	resource->attributes[index].key = (char *)key;
	resource->attributes[index].value = &resource->values[index];
}

static void find_container_id(const char *cgroup, char *ret)
{
	ret[0] = '\0';
	for (size_t length; *cgroup; cgroup += MAX(length, 1)) {
		length = strspn(cgroup, "0123456789abcdef");
		if (length == CONTAINER_ID_LENGTH)
			snprintf(ret, CONTAINER_ID_LENGTH + 1, "%s", cgroup);
	}
}

/* It points into itself. */
static void describe_resource(const struct packer *packer, uint32_t labels, struct resource *resource)
{
	const struct push_options *options = packer->options;
	const struct profile *profile = packer->profile;

	otlp__resource__init(&resource->message);
	resource->message.attributes = resource->pointers;
	resource->service = push_service_of(options, profile, labels);
	find_container_id(profile_label(profile, labels, label_names[LABEL_CGROUP]) ?: "", resource->container_id);

	add_attribute(resource, "service.name", resource->service.name, false);
	add_attribute(resource, "host.name", push_chosen_label(options, "host") ?: profile_description(profile)->host,
		      false);
	add_attribute(resource, "container.id", resource->container_id, false);
	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		if (conventions[label].is_on_resource)
			add_attribute(resource, conventions[label].key,
				      profile_label(profile, labels, label_names[label]), conventions[label].is_number);
	for (size_t i = 0; i < options->label_count; i++)
		if (strcmp(options->labels[i].key, PUSH_SERVICE_LABEL) != 0 &&
		    strcmp(options->labels[i].key, "host") != 0)
			add_attribute(resource, options->labels[i].key, options->labels[i].value, false);
}

static int number_resources(struct packer *packer)
{
	size_t count = profile_label_set_count(packer->profile);
	otlp_bytes *packed = &packer->request;
	int err = 0;

	packer->resource_ids = calloc(count + 1, sizeof(*packer->resource_ids));
	if (!packer->resource_ids)
		return -ENOMEM;
	for (size_t labels = 0; labels < count && !err; labels++) {
		struct resource resource;
		describe_resource(packer, labels, &resource);
		err = otlp_append(packed, &resource.message)
			      ?: intern_add(&packer->resources, packed->items, TAKE_OR(packed->count, 0),
					    &packer->resource_ids[labels]);
	}
	return err;
}

static int compare_by_resource(const void *left_pointer, const void *right_pointer, void *context)
{
	const struct sample *left = left_pointer, *right = right_pointer;
	const uint32_t *ids = context;
	uint32_t one[] = { ids[left->labels], left->stack, left->labels },
		 other[] = { ids[right->labels], right->stack, right->labels };

	for (size_t i = 0; i < LENGTH(one); i++)
		if (one[i] != other[i])
			return one[i] < other[i] ? -1 : 1;
	return 0;
}

/* CPU samples go as they are, with their period. Other time goes as nanoseconds. */
static double value_factor(const struct description *description)
{
	return description->kind == KIND_CPU && description->unit == UNIT_SAMPLES ? 1 : description_ns_per_weight(description) ?: 1;
}

static Otlp__ValueType value_type(struct packer *packer, const char *type, const char *unit)
{
	Otlp__ValueType value = OTLP__VALUE_TYPE__INIT;

	value.type = otlp_string(&packer->dictionary, type);
	value.unit = otlp_string(&packer->dictionary, unit);
	return value;
}

static Otlp__ValueType sample_type(struct packer *packer)
{
	const struct description *description = profile_description(packer->profile);
	const char *type = kind_info(description->kind)->pprof_type;

	if (description->kind == KIND_CPU && description->unit == UNIT_SAMPLES)
		return value_type(packer, "samples", "count");
	if (description->kind == KIND_OFFCPU)
		type = "off_cpu";
	else if (description->is_level)
		type = "inuse_space";
	else if (description->kind == KIND_EVENT && description->event[0])
		type = description->event;
	return value_type(packer, type,
			  description_ns_per_weight(description) > 0 ? "nanoseconds"
			  : description->unit == UNIT_BYTES          ? "bytes"
								     : "count");
}

/* A store may keep only one of a service's profiles that have the same time, so each gets its own. */
static int begin_profile(struct packer *packer, const struct resource *resource, uint64_t *ret_time_ns)
{
	const struct description *description = profile_description(packer->profile);
	Otlp__ValueType type = sample_type(packer), period_type;
	Otlp__Profile header = OTLP__PROFILE__INIT;
	uint32_t service = 0;

	if (intern_add(&packer->services, resource->service.name, strlen(resource->service.name), &service) ||
	    (service == packer->profile_counts.count && ARRAY_PUSH(packer->profile_counts, 0)))
		return -ENOMEM;

	uint64_t offset_ns = packer->profile_counts.items[service]++ * PUSH_PART_STEP_NS;
	header.sample_type = &type;
	header.time_unix_nano = *ret_time_ns = description->start_ns + offset_ns;
	header.duration_nano = description->duration_ns;
	if (description->kind == KIND_CPU && description->unit == UNIT_SAMPLES &&
	    description_ns_per_weight(description) > 0) {
		period_type = value_type(packer, "cpu", "nanoseconds");
		header.period_type = &period_type;
		header.period = llround(description_ns_per_weight(description));
	}
	return otlp_append(&packer->samples, &header);
}

static int add_sample(struct packer *packer, const struct sample *sample, uint64_t time_ns)
{
	struct label labels[PROFILE_MAX_LABELS];
	int32_t attributes[PROFILE_MAX_LABELS];
	Otlp__Sample message = OTLP__SAMPLE__INIT;
	Otlp__Profile part = OTLP__PROFILE__INIT;
	long double exact = roundl(sample->weight * (long double)value_factor(profile_description(packer->profile)));
	int64_t value = exact < INT64_MAX ? (int64_t)exact : INT64_MAX;
	size_t count = profile_labels(packer->profile, sample->labels, labels);

	for (size_t i = 0; i < count; i++) {
		const struct convention *convention = &conventions[label_find(labels[i].key)];
		if (!convention->is_on_resource)
			attributes[message.n_attributes++] =
				otlp_attribute(&packer->dictionary, convention->key ?: labels[i].key,
					       otlp_value(labels[i].value, convention->is_number));
	}
	message.attributes = attributes;
	message.stack = otlp_stack(&packer->dictionary, packer->profile, sample->stack);
	message.n_values = message.n_timestamps_unix_nano = 1;
	message.values = &value;
	message.timestamps_unix_nano = &time_ns;
	part.sample = &message;
	packer->sample_count++;
	return packer->dictionary.error ?: otlp_append(&packer->samples, &part);
}

static int end_profile(struct packer *packer, struct resource *resource)
{
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__ScopeProfiles scope_profiles = OTLP__SCOPE_PROFILES__INIT;
	Otlp__ResourceProfiles profiles = OTLP__RESOURCE_PROFILES__INIT, *profiles_pointer = &profiles;
	Otlp__Request part = OTLP__REQUEST__INIT;

	scope.name = (char *)"ebprofd";
	scope.version = (char *)EBPROFD_VERSION;
	scope_profiles.scope = &scope;
	scope_profiles.profile = (ProtobufCBinaryData){ TAKE_OR(packer->samples.count, 0), packer->samples.items };
	profiles.resource = &resource->message;
	profiles.scope_profiles = &scope_profiles;
	part.n_resource_profiles = 1;
	part.resource_profiles = &profiles_pointer;
	return otlp_append(&packer->request, &part);
}

static int end_request(struct packer *packer, uint32_t series)
{
	CLEANUP(memory_stream_release) struct memory_stream body = { 0 };
	Otlp__Request part = OTLP__REQUEST__INIT;

	int err = otlp_dictionary_pack(&packer->dictionary, &packer->samples);
	part.dictionary = (ProtobufCBinaryData){ TAKE_OR(packer->samples.count, 0), packer->samples.items };
	err = err ?: otlp_append(&packer->request, &part) ?: push_compress(packer->request.items, packer->request.count, &body)
			     ?: push_requests_add(packer->requests, &body, packer->request.count, series);
	otlp_dictionary_release(&packer->dictionary);
	packer->request.count = packer->sample_count = 0;
	return err;
}

/* A request ends with the sample that fills it, so a sixteenth is left for that sample and its resource. */
static bool is_full(const struct packer *packer)
{
	size_t max_bytes = packer->options->max_request_bytes;

	return packer->sample_count >= packer->options->max_samples ||
	       packer->request.count + packer->samples.count + packer->dictionary.size >= max_bytes - max_bytes / 16;
}

int otlp_pack(const struct push_options *options, const struct profile *profile, struct push_requests *requests)
{
	CLEANUP(packer_release) struct packer packer = { .options = options, .profile = profile, .requests = requests };
	size_t count = profile_sample_count(profile);
	CLEANUP(free) struct sample *samples = calloc(count + 1, sizeof(*samples));
	uint32_t series = requests->list.count;

	int err = samples ? number_resources(&packer) : -ENOMEM;
	if (err || !count)
		return err;
	memcpy(samples, profile_samples(profile), count * sizeof(*samples));
	qsort_r(samples, count, sizeof(*samples), compare_by_resource, packer.resource_ids);

	for (size_t next = 0; next < count && !err;) {
		uint32_t id = packer.resource_ids[samples[next].labels];
		struct resource resource;
		uint64_t time_ns = 0;

		describe_resource(&packer, samples[next].labels, &resource);
		err = begin_profile(&packer, &resource, &time_ns);
		do
			err = err ?: add_sample(&packer, &samples[next++], time_ns);
		while (!err && next < count && packer.resource_ids[samples[next].labels] == id && !is_full(&packer));
		err = err ?: end_profile(&packer, &resource);
		if (!err && (next == count || is_full(&packer)))
			err = end_request(&packer, series);
	}
	return err;
}
