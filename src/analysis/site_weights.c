#include "analysis/site_weights.h"

#include "analysis/activity/site.h"
#include "analysis/activity/verdict.h"
#include "profile/labels.h"
#include "profile/merge.h"

void site_weights_release_cleanup(struct site_weights *weights)
{
	profile_free(weights->all);
	profile_free(weights->idle);
}

static int add_site(struct profile *into, const struct frame *site, uint64_t weight)
{
	struct sample sample = { .weight = weight };
	uint32_t frame;

	return profile_add_frame(into, site, &frame)
		       ?: profile_add_stack(into, &frame, 1, &sample.stack) ?: profile_add_sample(into, &sample);
}

int site_weights_make(struct site_weights *weights, const struct profile *profile)
{
	CLEANUP(sites_release) struct sites sites = { .profile = profile };
	CLEANUP(intern_release) struct intern threads = { 0 };
	CLEANUP(profile_free) struct profile *all = NULL;
	CLEANUP(profile_free) struct profile *idle = NULL;

	int err = profile_new(profile_description(profile), &all) ?: profile_new(profile_description(profile), &idle);
	for (size_t i = 0; !err && i < profile_sample_count(profile); i++) {
		const struct sample *sample = &profile_samples(profile)[i];
		struct stack stack = profile_stack(profile, sample->stack);
		const char *tid = profile_label(profile, sample->labels, label_names[LABEL_TID]);
		size_t index = sites_find(&sites, stack);
		struct frame site =
			index < stack.depth ? profile_frame(profile, stack.frames[index]) : (struct frame){ 0 };

		err = tid && !intern_string(&threads, tid) ? -ENOMEM : add_site(all, &site, sample->weight);
		if (!err &&
		    activity_find(profile_label(profile, sample->labels, label_names[LABEL_ACTIVITY])) == ACTIVITY_IDLE)
			err = add_site(idle, &site, sample->weight);
	}
	weights->threads = intern_count(&threads);
	return err ?: profile_flatten(all, &weights->all) ?: profile_flatten(idle, &weights->idle);
}
