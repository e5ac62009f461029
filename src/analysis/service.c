#include "analysis/service.h"

#include <stdio.h>
#include <string.h>

#include "profile/labels.h"

struct service service_of(const struct profile *profile, uint32_t labels)
{
	static const enum label_id narrowest_first[] = { LABEL_POD, LABEL_CONTAINER, LABEL_UNIT, LABEL_PROCESS };
	struct service service = { 0 };

	for (size_t i = 0; i < LENGTH(narrowest_first) && !service.label_count; i++) {
		enum label_id id = narrowest_first[i];
		const char *value = profile_label(profile, labels, label_names[id]);
		const char *namespace =
			id == LABEL_POD ? profile_label(profile, labels, label_names[LABEL_NAMESPACE]) : NULL;

		/* A scope is a login session, or the like: what runs in it is not one service. */
		if (!value || (id == LABEL_UNIT && strstr(value, ".scope")))
			continue;
		if (namespace)
			service.labels[service.label_count++] =
				(struct label){ label_names[LABEL_NAMESPACE], namespace };
		service.labels[service.label_count++] = (struct label){ label_names[id], value };
		snprintf(service.name, sizeof(service.name), "%s%s%s", namespace ?: "", namespace ? "/" : "", value);
	}
	return service;
}
