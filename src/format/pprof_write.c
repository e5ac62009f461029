#include <string.h>

#include "format/pprof.h"
#include "format/pprof_encoder.h"

int pprof_write(const struct profile *profile, struct sink *sink)
{
	CLEANUP(pprof_encoder_release) struct pprof_encoder encoder = { 0 };
	const struct sample *samples = profile_samples(profile);

	int err = pprof_encoder_start(&encoder, profile, 0, (struct pprof_period_type){ 0 });
	for (size_t i = 0; !err; i++) {
		sink_write(sink, encoder.bytes.items, TAKE_OR(encoder.bytes.count, 0));
		if (i == profile_sample_count(profile))
			break;
		err = pprof_encoder_add(&encoder, &samples[i]);
	}
	return err;
}

/* The samples of one service, in as many parts as they need. */
static int emit_service(const struct profile *profile, const struct pprof_splitter *splitter, const char *service,
			const size_t *indexes, size_t count)
{
	CLEANUP(pprof_encoder_release) struct pprof_encoder encoder = { 0 };

	for (size_t done = 0, number = 0; done < count; number++) {
		struct pprof_part part = { .service = service, .number = number };
		int err =
			pprof_encoder_start(&encoder, profile, number * splitter->part_step_ns, splitter->period_type);
		while (!err && done < count && (!part.sample_count || part.sample_count < splitter->max_samples)) {
			err = pprof_encoder_add(&encoder, &profile_samples(profile)[indexes[done]]);
			/* What came before this sample is a whole message, and the next part starts with it. */
			if (part.sample_count && encoder.bytes.count > splitter->max_bytes)
				break;
			part.size = encoder.bytes.count;
			part.sample_count++;
			done++;
		}
		part.bytes = encoder.bytes.items;
		if (!err)
			err = splitter->emit(&part, splitter->context);
		if (err)
			return err;
	}
	return 0;
}

struct services {
	const struct sample *samples;
	struct intern names;
	/* For each label set. */
	uint32_t *ids;
};

static void services_release_cleanup(struct services *services)
{
	intern_release(&services->names);
	free(services->ids);
}

static uint32_t service_of_sample(const struct services *services, size_t index)
{
	return services->ids[services->samples[index].labels];
}

static int compare_by_service(const void *left_pointer, const void *right_pointer, void *services)
{
	size_t left = *(const size_t *)left_pointer, right = *(const size_t *)right_pointer;
	uint32_t left_service = service_of_sample(services, left), right_service = service_of_sample(services, right);

	if (left_service != right_service)
		return left_service < right_service ? -1 : 1;
	return (left > right) - (left < right);
}

int pprof_split(const struct profile *profile, const struct pprof_splitter *splitter)
{
	size_t count = profile_sample_count(profile), label_sets = profile_label_set_count(profile);
	CLEANUP(services_release) struct services services = { .samples = profile_samples(profile) };
	CLEANUP(free) size_t *order = calloc(count + 1, sizeof(*order));
	int err = 0;

	services.ids = calloc(label_sets, sizeof(*services.ids));
	if (!order || !services.ids)
		return -ENOMEM;
	for (size_t labels = 0; labels < label_sets && !err; labels++) {
		const char *name = splitter->service_of(profile, labels, splitter->context);
		err = intern_add(&services.names, name ? name : "", name ? strlen(name) : 0, &services.ids[labels]);
	}
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_by_service, &services);

	for (size_t first = 0, end = 0; first < count && !err; first = end) {
		uint32_t service = service_of_sample(&services, order[first]);
		while (end < count && service_of_sample(&services, order[end]) == service)
			end++;
		err = emit_service(profile, splitter, intern_get(&services.names, service), order + first, end - first);
	}
	return err;
}
