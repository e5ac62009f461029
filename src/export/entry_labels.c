#include "export/entry_labels.h"

#include <inttypes.h>

#define NUMBER_BYTES 16

static const char *const state_labels[STATE_COUNT] = { "running", "runnable", "sleeping", "uninterruptible",
						       "stopped" };

struct cause_key {
	struct wait_cause cause;
	uint32_t user;
	uint32_t kernel;
};

struct set_key {
	struct wait_cause cause;
	uint32_t owner;
	uint32_t state;
};

struct entry_labels entry_labels_make(struct window_weights *weights, const struct cgroup_snapshot *cgroups,
				      struct profile *profile)
{
	return (struct entry_labels){ weights, cgroups, profile, TABLE_OF(struct cause_key, struct wait_cause),
				      TABLE_OF(struct set_key, uint32_t) };
}

void entry_labels_release(struct entry_labels *labels)
{
	table_release(&labels->causes);
	table_release(&labels->sets);
}

static struct wait_cause settle(struct entry_labels *labels, const struct entry *entry)
{
	struct cause_key key = { entry->cause, entry->user, entry->kernel };
	struct wait_cause *known = entry->cause.reason ? table_find(&labels->causes, &key) : NULL;

	if (known || !entry->cause.reason)
		return known ? *known : entry->cause;

	struct wait_cause cause = wait_cause_settle(entry->cause, labels->weights->stacks, entry->user, entry->kernel);
	known = table_insert(&labels->causes, &key, NULL);
	if (known)
		*known = cause;
	return cause;
}

static int add_set(struct entry_labels *labels, const struct entry *entry, struct wait_cause cause, uint32_t *ret)
{
	const struct owner *owner = intern_get(&labels->weights->owners, entry->owner);
	const struct label_texts *texts = &labels->weights->stacks->texts;
	struct cgroup_labels cgroup = cgroup_snapshot_find(labels->cgroups, owner->cgroup_id);
	bool has_state = entry->state != STATE_ON_CPU || entry->kind == KIND_WALL;
	char pid[NUMBER_BYTES], tid[NUMBER_BYTES];

	snprintf(pid, sizeof(pid), "%" PRIu32, owner->pid);
	snprintf(tid, sizeof(tid), "%" PRIu32, owner->tid);

	const char *values[LABEL_COUNT] = {
		[LABEL_PROCESS] = owner->process_name,
		[LABEL_PID] = pid,
		[LABEL_THREAD] = owner->thread_name,
		[LABEL_TID] = entry->kind == KIND_GOROUTINES ? NULL : tid,
		[LABEL_CMDLINE] = label_texts_get(texts, owner->cmdline),
		[LABEL_CGROUP] = cgroup.path,
		[LABEL_UNIT] = cgroup.unit,
		[LABEL_CONTAINER] = cgroup.container,
		[LABEL_POD] = cgroup.pod,
		[LABEL_NAMESPACE] = cgroup.namespace,
		[LABEL_STATE] = has_state ? state_labels[entry->state] : NULL,
		[LABEL_REASON] = reason_name(cause.reason),
		[LABEL_OBJECT] = label_texts_get(texts, cause.object),
		[LABEL_SOCKET] = socket_role_name(cause.socket),
	};
	struct label set[LABEL_COUNT];
	for (enum label_id label = 0; label < LABEL_COUNT; label++)
		set[label] = (struct label){ label_names[label], values[label] };
	return profile_add_labels(labels->profile, set, LABEL_COUNT, ret);
}

int entry_labels_find(struct entry_labels *labels, const struct entry *entry, uint32_t *ret_labels)
{
	struct set_key key = { settle(labels, entry), entry->owner, entry->state };
	uint32_t *known = table_find(&labels->sets, &key);

	if (known) {
		*ret_labels = *known;
		return 0;
	}
	if (add_set(labels, entry, key.cause, ret_labels))
		return -ENOMEM;
	known = table_insert(&labels->sets, &key, NULL);
	if (known)
		*known = *ret_labels;
	return 0;
}
