#include "analysis/activity/activity.h"

#include <string.h>

#include "analysis/activity/goroutines.h"
#include "analysis/activity/shape.h"
#include "base/clock.h"
#include "base/text.h"

#define NS_PER_SAMPLE 1e7
/* A connection that stays silent for so long is more likely a subscription than a call. */
#define SILENT_US (NS_PER_SECOND / NS_PER_US)

struct activity_memory {
	struct work_memory work;
};

struct wait_key {
	uint32_t leaf;
	/* REASON_NONE for a poll, which has the reason of whatever became ready. */
	uint32_t reason;
	uint64_t address;
};

struct judge {
	struct shape shape;
	/* Each to an index in the shape. */
	struct table threads;
	struct table waits;
	struct table visits;
};

/* What the samples with one stack and one set of labels say. */
struct facts {
	struct sample sum;
	uint32_t last_second;
	struct clues clues;
	enum wait_reason reason;
	enum socket_role socket;
	const char *object;
	uint64_t tid;
	bool is_running;
	bool is_uninterruptible;
};

/* Goes through a profile's samples, taking those together that differ only in their time. */
struct reader {
	struct profile *profile;
	struct sites sites;
	struct clue_reader clues;
	size_t first;
	size_t end;
};

int activity_memory_new(struct activity_memory **ret)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return -ENOMEM;
	(*ret)->work.nodes = TABLE_OF(uint64_t, uint32_t);
	return 0;
}

void activity_memory_free(struct activity_memory *memory)
{
	if (memory)
		table_release(&memory->work.nodes);
	free(memory);
}

static void judge_release_cleanup(struct judge *judge)
{
	call_tree_release(&judge->shape.tree);
	free(judge->shape.threads.items);
	free(judge->shape.waits.items);
	free(judge->shape.visits.items);
	table_release(&judge->threads);
	table_release(&judge->waits);
	table_release(&judge->visits);
}

static void reader_open(struct reader *reader, struct profile *profile)
{
	profile_compact(profile);
	*reader = (struct reader){ profile, .sites = { .profile = profile }, .clues = { .sites = &reader->sites } };
}

static void reader_release_cleanup(struct reader *reader)
{
	sites_release_cleanup(&reader->sites);
	clue_reader_release_cleanup(&reader->clues);
}

static const char *label_of(const struct reader *reader, const struct facts *facts, enum label_id label)
{
	return profile_label(reader->profile, facts->sum.labels, label_names[label]);
}

static struct stack stack_of(const struct reader *reader, const struct facts *facts)
{
	return stack_of_waiter(reader->profile, profile_stack(reader->profile, facts->sum.stack));
}

static void sum_equal_samples(struct reader *reader, struct facts *facts)
{
	const struct sample *samples = profile_samples(reader->profile);
	size_t count = profile_sample_count(reader->profile);
	struct sample *sum = &facts->sum;

	*sum = (struct sample){ .stack = samples[reader->end].stack, .labels = samples[reader->end].labels };
	for (reader->first = reader->end; reader->end < count; reader->end++) {
		const struct sample *sample = &samples[reader->end];
		if (sample->stack != sum->stack || sample->labels != sum->labels)
			break;
		sum->weight += sample->weight;
		/* Where waits were not counted, each second that they did not fill had at least one. */
		sum->waits += sample->longest_us ? sample->waits : sample->span == 1 && sample->weight < SILENT_US;
		sum->longest_us = MAX(sum->longest_us, sample->longest_us);
		facts->last_second = MAX(facts->last_second, sample->second);
	}
}

/* 1 if there were more samples, 0 at the end. */
static int reader_next(struct reader *reader, struct facts *ret)
{
	enum kind kind = profile_description(reader->profile)->kind;
	struct facts facts = { 0 };

	if (reader->end == profile_sample_count(reader->profile))
		return 0;
	sum_equal_samples(reader, &facts);

	const char *state = label_of(reader, &facts, LABEL_STATE);
	struct stack stack = stack_of(reader, &facts);
	facts.is_running = kind == KIND_CPU || (state && strcmp(state, "running") == 0);
	if (!facts.is_running && clues_read(&reader->clues, stack, &facts.clues))
		return -ENOMEM;
	if (kind == KIND_CPU && stack.depth == 1 &&
	    !strcmp(profile_frame(reader->profile, stack.frames[0]).name, "[lost]"))
		facts.clues.found = CLUE_LOST;
	state = state ?: facts.clues.state;
	facts.is_running |= kind == KIND_WALL && !state;
	facts.is_uninterruptible = state && strcmp(state, "uninterruptible") == 0;
	facts.socket = socket_role_find(label_of(reader, &facts, LABEL_SOCKET));
	facts.object = label_of(reader, &facts, LABEL_OBJECT);
	facts.reason = reason_find(label_of(reader, &facts, LABEL_REASON));
	if (!facts.reason && !facts.is_running && !(facts.clues.found & CLUE_LOST))
		facts.reason = kind == KIND_LOCKS                        ? REASON_LOCK
			       : state && strcmp(state, "runnable") == 0 ? REASON_CPU
			       : state && strcmp(state, "stopped") == 0  ? REASON_STOPPED
									 : facts.clues.reason;
	if (facts.clues.found & CLUE_RUNS_CHILD &&
	    (facts.reason == REASON_NETWORK || facts.reason == REASON_PIPE || facts.reason == REASON_EVENT)) {
		facts.reason = REASON_CHILD;
		facts.object = NULL;
	}
	facts.tid = hash_text(label_of(reader, &facts, LABEL_TID));
	*ret = facts;
	return 1;
}

static bool is_subscription(const struct facts *facts)
{
	bool is_silent = facts->sum.weight >= SILENT_US * MAX(facts->sum.waits, (uint64_t)1);
	return is_silent &&
	       (facts->clues.found & CLUE_EPOLL || (facts->object && text_starts_with(facts->object, "unix")));
}

/* EVIDENCE_NONE if the reason leaves it open. */
static enum evidence judge_by_reason(const struct facts *facts)
{
	unsigned clues = facts->clues.found;

	switch (facts->reason) {
	case REASON_NONE:
		return EVIDENCE_ON_CPU;
	case REASON_CPU:
		/* A pool's threads spin for a while before they sleep, and on a busy machine each turn is long. */
		return clues & CLUE_IDLE && clues & CLUE_YIELD ? EVIDENCE_KNOWN_FRAME : EVIDENCE_REASON;
	case REASON_LOCK:
		/* A runtime may park its threads with the same call that a lock uses. */
		return clues & CLUE_IDLE || (clues & CLUE_FUTEX && !(clues & CLUE_LOCK)) ? EVIDENCE_NONE
											 : EVIDENCE_REASON;
	case REASON_NETWORK:
	case REASON_PIPE:
		if (clues & CLUE_SEND && !(clues & CLUE_POLL))
			return EVIDENCE_OUTGOING;
		return facts->socket == SOCKET_DIALLED && !is_subscription(facts) ? EVIDENCE_OUTGOING : EVIDENCE_NONE;
	case REASON_CHILD:
		return clues & CLUE_RUNS_CHILD ? EVIDENCE_NAME : EVIDENCE_NONE;
	case REASON_TIMER:
	case REASON_EVENT:
		return EVIDENCE_NONE;
	case REASON_OTHER:
		return facts->is_uninterruptible && !(clues & CLUE_KERNEL_THREAD) ? EVIDENCE_REASON : EVIDENCE_NONE;
	default:
		return EVIDENCE_REASON;
	}
}

/* The index of a key's item, which is `next` if the key is new. */
static int find_index(struct table *table, const void *key, size_t next, uint32_t *ret)
{
	bool is_new = false;
	uint32_t *index = table_insert(table, key, &is_new);

	if (!index)
		return -ENOMEM;
	*ret = *index = is_new ? next : *index;
	return 0;
}

static int find_path(struct judge *judge, struct reader *reader, const struct facts *facts, struct path *ret)
{
	uint64_t program = hash_pair(hash_text(label_of(reader, facts, LABEL_PROCESS)),
				     hash_text(label_of(reader, facts, LABEL_CGROUP)));

	/* A stack without its root has no place among the whole ones. */
	return call_tree_add(&judge->shape.tree, program + !!(facts->clues.found & CLUE_PARTIAL), &reader->sites,
			     stack_of(reader, facts), ret);
}

static int find_thread(struct judge *judge, const struct reader *reader, const struct facts *facts,
		       const struct path *path, uint32_t *ret)
{
	struct shape *shape = &judge->shape;
	const char *tid = label_of(reader, facts, LABEL_TID);
	/* Folded text has no threads. There, the first function after the process's name stands for one. */
	uint32_t start = path->leaf;
	while (call_tree_node(&shape->tree, start)->depth &&
	       (tid || call_tree_node(&shape->tree, start)->own_depth > 2))
		start = call_tree_node(&shape->tree, start)->parent;
	while (call_tree_node(&shape->tree, start)->depth && call_tree_node(&shape->tree, start)->origin)
		start = call_tree_node(&shape->tree, start)->parent;

	uint64_t key = hash_pair(hash_text(tid), start);
	if (ARRAY_RESERVE(shape->threads, 1) || find_index(&judge->threads, &key, shape->threads.count, ret))
		return -ENOMEM;
	if (*ret == shape->threads.count)
		shape->threads.items[shape->threads.count++] =
			(struct thread){ .process = hash_text(label_of(reader, facts, LABEL_PID)), .peer = *ret };
	return 0;
}

static struct wait_key key_of(const struct facts *facts, const struct path *path)
{
	/* Stacks that are cut short look alike whatever they wait for, so one thread's says nothing of another's. */
	return (struct wait_key){ path->leaf, facts->clues.found & CLUE_POLL ? REASON_NONE : facts->reason,
				  facts->clues.found & CLUE_PARTIAL ? facts->tid : path->address };
}

static int add_wait(struct judge *judge, const struct facts *facts, const struct path *path, uint32_t thread_index,
		    uint64_t waited_ns)
{
	struct shape *shape = &judge->shape;
	struct wait_key key = key_of(facts, path);
	uint32_t index;

	if (ARRAY_RESERVE(shape->waits, 1) || find_index(&judge->waits, &key, shape->waits.count, &index))
		return -ENOMEM;
	if (index == shape->waits.count)
		shape->waits.items[shape->waits.count++] =
			(struct wait){ .path = *path, .reason = facts->reason, .thread = thread_index };

	struct wait *wait = &shape->waits.items[index];
	wait->clues |= facts->clues.found;
	wait->reason = wait->reason == facts->reason ? wait->reason : REASON_EVENT;
	wait->listens |= facts->socket == SOCKET_LISTENING || facts->clues.found & CLUE_ACCEPT;
	wait->reads_requests |= facts->socket == SOCKET_ACCEPTED;
	wait->reads_replies |= facts->socket == SOCKET_DIALLED && !(facts->clues.found & CLUE_EPOLL);
	wait->count += facts->sum.waits;
	wait->waited_ns += (double)waited_ns;
	shape_join_threads(shape, wait->thread, thread_index);

	struct thread *thread = &shape->threads.items[thread_index];
	thread->has_moved |= (thread->has_wait && thread->wait != index) || facts->sum.waits >= 3;
	thread->has_wait = true;
	thread->wait = index;
	thread->waited_ns += waited_ns;
	return 0;
}

static int add_visit(struct judge *judge, const struct facts *facts, const struct path *path, uint32_t thread,
		     double ns)
{
	struct shape *shape = &judge->shape;
	uint32_t key[] = { thread, path->leaf }, index;

	if (ARRAY_RESERVE(shape->visits, 1) || find_index(&judge->visits, key, shape->visits.count, &index))
		return -ENOMEM;
	if (index == shape->visits.count)
		shape->visits.items[shape->visits.count++] = (struct visit){ .thread = thread, .node = path->leaf };

	struct visit *visit = &shape->visits.items[index];
	bool is_preempted = facts->reason == REASON_CPU || facts->reason == REASON_THROTTLED;
	/* A thread that lost its CPU was running there. Without samples, that is all that is known of its work. */
	if (facts->is_running)
		*(path->is_in_kernel ? &visit->kernel_work : &visit->user_work) += (float)(ns / NS_PER_SAMPLE);
	else if (is_preempted)
		visit->kernel_work += 1;
	visit->has_stalled |= facts->reason == REASON_DISK || facts->reason == REASON_NETWORK;
	visit->last_second = MAX(visit->last_second, facts->last_second);
	shape->threads.items[thread].has_moved |= path->leaf != call_tree_ancestor_at(&shape->tree, path->leaf, 0);
	return 0;
}

static int observe(struct judge *judge, struct profile *profile)
{
	CLEANUP(reader_release) struct reader reader;
	double ns_per_weight = description_ns_per_weight(profile_description(profile)) ?: NS_PER_SAMPLE;
	struct facts facts;
	int more;

	reader_open(&reader, profile);
	while ((more = reader_next(&reader, &facts)) > 0) {
		double ns = (double)facts.sum.weight * ns_per_weight;
		struct path path;
		uint32_t thread;
		if (facts.clues.found & CLUE_LOST)
			continue;
		if (find_path(judge, &reader, &facts, &path) || find_thread(judge, &reader, &facts, &path, &thread) ||
		    (judge_by_reason(&facts) ? add_visit(judge, &facts, &path, thread, ns)
					     : add_wait(judge, &facts, &path, thread,
							(uint64_t)MIN(ns, (double)UINT32_MAX * NS_PER_SECOND))))
			return -ENOMEM;
	}
	return more;
}

static int find_verdict(struct judge *judge, struct reader *reader, const struct facts *facts, enum evidence *ret)
{
	struct path path;

	*ret = judge_by_reason(facts);
	if (*ret)
		return 0;
	if (find_path(judge, reader, facts, &path))
		return -ENOMEM;

	struct wait_key key = key_of(facts, &path);
	const uint32_t *index = table_find(&judge->waits, &key);
	*ret = index ? judge->shape.waits.items[*index].verdict : EVIDENCE_DOUBT;
	return 0;
}

static size_t set_label(struct label *labels, size_t count, enum label_id id, const char *value)
{
	size_t at = 0;

	while (at < count && strcmp(labels[at].key, label_names[id]) != 0)
		at++;
	if (at == PROFILE_MAX_LABELS)
		return count;
	labels[at] = (struct label){ label_names[id], value };
	return MAX(count, at + 1);
}

static int give_verdict(struct reader *reader, const struct facts *facts, enum evidence evidence)
{
	struct label labels[PROFILE_MAX_LABELS];
	size_t count = profile_labels(reader->profile, facts->sum.labels, labels);
	uint32_t id;

	count = set_label(labels, count, LABEL_REASON, reason_name(facts->reason));
	count = set_label(labels, count, LABEL_OBJECT, facts->object);
	if (facts->object)
		count = set_label(labels, count, LABEL_OBJECT, facts->object);
	count = set_label(labels, count, LABEL_ACTIVITY, activity_name(evidence_activity(evidence)));
	count = set_label(labels, count, LABEL_EVIDENCE, evidence_name(evidence));
	int err = profile_add_labels(reader->profile, labels, count, &id);
	for (size_t i = reader->first; !err && i < reader->end; i++)
		profile_set_sample_labels(reader->profile, i, id);
	return err;
}

static int label_profile(struct judge *judge, struct profile *profile)
{
	CLEANUP(reader_release) struct reader reader;
	struct facts facts;
	int more;

	reader_open(&reader, profile);
	while ((more = reader_next(&reader, &facts)) > 0) {
		enum evidence evidence;
		if (facts.clues.found & CLUE_LOST || label_of(&reader, &facts, LABEL_ACTIVITY))
			continue;
		if (find_verdict(judge, &reader, &facts, &evidence) || give_verdict(&reader, &facts, evidence))
			return -ENOMEM;
	}
	profile_compact(profile);
	return more;
}

static int label_goroutines(struct profile *profile)
{
	CLEANUP(reader_release) struct reader reader;
	CLEANUP(goroutine_judge_release) struct goroutine_judge judge;
	struct facts facts;

	reader_open(&reader, profile);
	int more = goroutine_judge_init(&judge, profile, &reader.sites) ?: 1;
	while (more > 0 && (more = reader_next(&reader, &facts)) > 0) {
		struct goroutine_wait wait = { stack_of(&reader, &facts), facts.socket, facts.sum.weight, 0 };
		if (facts.clues.found & CLUE_LOST || label_of(&reader, &facts, LABEL_ACTIVITY))
			continue;
		for (size_t i = reader.first; i < reader.end; i++)
			wait.new_waits += profile_samples(profile)[i].waits;

		struct goroutine_verdict verdict = goroutine_judge_wait(&judge, &wait);
		facts.reason = verdict.reason;
		facts.object = facts.object ?: verdict.object;
		if (give_verdict(&reader, &facts, verdict.evidence))
			return -ENOMEM;
	}
	profile_compact(profile);
	return more;
}

bool activity_applies(enum kind kind)
{
	return kind == KIND_CPU || kind_info(kind)->unit == UNIT_MICROSECONDS;
}

bool activity_is_missing(const struct profile *profile)
{
	for (size_t set = 0; set < profile_label_set_count(profile); set++)
		if (profile_label(profile, set, label_names[LABEL_ACTIVITY]))
			return false;
	return activity_applies(profile_description(profile)->kind) && profile_total(profile);
}

int activity_label(struct profile *const profiles[KIND_COUNT], struct profile *running, struct activity_memory *memory)
{
	CLEANUP(judge_release)
	struct judge judge = {
		.threads = TABLE_OF(uint64_t, uint32_t),
		.waits = TABLE_OF(struct wait_key, uint32_t),
		.visits = TABLE_OF(uint64_t, uint32_t),
	};
	struct profile *waits = profiles[KIND_WALL] ?: profiles[KIND_OFFCPU] ?: profiles[KIND_WAKERS];
	struct profile *work = profiles[KIND_WALL] ? NULL : running ?: profiles[KIND_CPU];
	struct work_memory none = { .nodes = TABLE_OF(uint64_t, uint32_t) };
	int err = 0;

	call_tree_init(&judge.shape.tree);
	if (waits) {
		judge.shape.start_ns = profile_description(waits)->start_ns;
		judge.shape.duration_ns = profile_description(waits)->duration_ns;
		err = observe(&judge, waits) ?: work ? observe(&judge, work) : 0;
		err = err ?: shape_judge(&judge.shape, memory ? &memory->work : &none);
		table_release(&none.nodes);
	}
	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++)
		if (profiles[kind] && activity_applies(kind))
			err = kind == KIND_GOROUTINES ? label_goroutines(profiles[kind])
						      : label_profile(&judge, profiles[kind]);
	return err || !running ? err : label_profile(&judge, running);
}

static bool matches(const regex_t *pattern, const struct frame *frame)
{
	CLEANUP(free) char *shown = NULL;

	if (!pattern || regexec(pattern, frame->name, 0, NULL, 0) == 0)
		return pattern;
	if (!frame_suffix(frame->type)[0] || asprintf(&shown, "%s%s", frame->name, frame_suffix(frame->type)) < 0) {
		shown = NULL;
		return false;
	}
	return regexec(pattern, shown, 0, NULL, 0) == 0;
}

int activity_overrule(struct profile *profile, const regex_t *idle_in, const regex_t *busy_in)
{
	CLEANUP(free) uint8_t *verdicts = calloc(profile_frame_count(profile) + 1, 1);
	CLEANUP(reader_release) struct reader reader;
	struct facts facts;
	int more;

	reader_open(&reader, profile);
	if (!verdicts)
		return -ENOMEM;
	for (size_t id = 0; id < profile_frame_count(profile); id++) {
		struct frame frame = profile_frame(profile, id);
		verdicts[id] = matches(busy_in, &frame)   ? EVIDENCE_BUSY_IN
			       : matches(idle_in, &frame) ? EVIDENCE_IDLE_IN
							  : 0;
	}
	while ((more = reader_next(&reader, &facts)) > 0) {
		struct stack stack = stack_of(&reader, &facts);
		while (stack.depth && !verdicts[stack.frames[stack.depth - 1]])
			stack.depth--;
		if (stack.depth && facts.reason &&
		    give_verdict(&reader, &facts, verdicts[stack.frames[stack.depth - 1]]))
			return -ENOMEM;
	}
	profile_compact(profile);
	return more;
}
