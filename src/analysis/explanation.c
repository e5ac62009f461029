#include "analysis/explanation.h"

#include <string.h>

#include "analysis/activity/call_tree.h"
#include "analysis/activity/clues.h"
#include "analysis/activity/names.h"

/* An object with a smaller share of a site's time is summed with the others there. */
#define OWN_OBJECT_SHARE 0.1
/* So many frames tell apart the uses of a function that does all of a program's waiting. */
#define WRAPPER_FRAMES 3
#define CONTEXT_CALLERS 6
#define NEAR_TIE 0.85

struct row {
	const struct time_key *key;
	const struct time_sum *sum;
	struct stack stack;
	size_t site;
	/* Rows with the same are one finding, or one for each heavy object. */
	uint64_t family;
};

struct waker {
	struct stack stack;
	uint64_t stack_us;
	uint64_t us;
};

struct maker {
	struct explanation *explanation;
	struct clue_reader clues;
	ARRAY(struct row) rows;
	/* The hashes of a program and a site at which it is idle. */
	struct table idle_sites;
	/* The hash of a waker's name and site to struct waker, for one finding. */
	struct table wakers;
};

void explanation_release_cleanup(struct explanation *explanation)
{
	sites_release_cleanup(&explanation->sites);
	free(explanation->busy.items);
	free(explanation->idle.items);
	free(explanation->services.items);
}

static void maker_release_cleanup(struct maker *maker)
{
	clue_reader_release_cleanup(&maker->clues);
	free(maker->rows.items);
	table_release(&maker->idle_sites);
	table_release(&maker->wakers);
}

const char *explanation_frame_name(const struct explanation *explanation, struct stack stack, size_t index)
{
	return index < stack.depth ? profile_frame(explanation->use->stacks, stack.frames[index]).name : NULL;
}

static uint64_t hash_of_program(const struct row *row)
{
	return hash_pair(hash_text(row->key->service), hash_text(row->key->process));
}

static uint64_t hash_of_site(const struct maker *maker, const struct row *row)
{
	return hash_pair(hash_of_program(row),
			 hash_text(explanation_frame_name(maker->explanation, row->stack, row->site)));
}

static int list_rows(struct maker *maker)
{
	const struct time_use *use = maker->explanation->use;

	TABLE_FOREACH(struct time_sum, sum, &use->rows) {
		const struct time_key *key = table_key(&use->rows, sum);
		struct row row = { key, sum,
				   .stack = stack_of_waiter(use->stacks, profile_stack(use->stacks, key->stack)) };
		row.site = sites_find(&maker->explanation->sites, row.stack);

		uint64_t site = hash_of_site(maker, &row);
		if (ARRAY_PUSH(maker->rows, row) ||
		    (key->activity == ACTIVITY_IDLE && !table_insert(&maker->idle_sites, &site, NULL)))
			return -ENOMEM;
	}
	return 0;
}

bool finding_strikes_anywhere(enum wait_reason reason)
{
	return reason == REASON_CPU || reason == REASON_THROTTLED || reason == REASON_GIL || reason == REASON_GC ||
	       reason == REASON_STOPPED || reason == REASON_MEMORY;
}

static int find_family(struct maker *maker, struct row *row)
{
	struct explanation *explanation = maker->explanation;
	const struct time_key *key = row->key;
	uint64_t site = hash_of_site(maker, row);
	bool is_idle = key->activity == ACTIVITY_IDLE;
	struct clues clues = { 0 };

	if (key->activity == ACTIVITY_STALLED && clues_read(&maker->clues, row->stack, &clues))
		return -ENOMEM;
	row->family = hash_pair(finding_strikes_anywhere(key->reason) && !is_idle ? hash_of_program(row) : site,
				hash_pair(key->activity, is_idle ? REASON_NONE : key->reason));
	if (key->activity == ACTIVITY_STALLED && !finding_strikes_anywhere(key->reason))
		row->family = hash_pair(row->family, hash_text(explanation_frame_name(
							     explanation, row->stack,
							     sites_find_library(&explanation->sites, row->stack))));
	if (key->activity != ACTIVITY_STALLED || (key->reason != REASON_EVENT && key->reason != REASON_TIMER) ||
	    !(clues.found & CLUE_POLL || table_find(&maker->idle_sites, &site)))
		return 0;

	for (size_t i = row->site, taken = 1; i-- && taken < WRAPPER_FRAMES;) {
		const char *name = explanation_frame_name(explanation, row->stack, i);
		if (sites_origin(&explanation->sites, row->stack.frames[i]) == CODE_APPLICATION) {
			row->family = hash_pair(row->family, hash_text(name));
			taken++;
		}
	}
	return 0;
}

static bool has_frame(const struct explanation *explanation, struct stack stack, const char *patterns)
{
	for (size_t i = stack.depth; i--;)
		if (name_matches(explanation_frame_name(explanation, stack, i), patterns))
			return true;
	return false;
}

static void add_to_totals(struct explanation *explanation, const struct row *row)
{
	uint64_t us = row->sum->weight_us;
	const char *site = explanation_frame_name(explanation, row->stack, row->site);

	explanation->us[row->key->activity] += us;
	explanation->doubtful_us += row->key->evidence == EVIDENCE_DOUBT ? us : 0;
	if (row->key->activity != ACTIVITY_IDLE) {
		explanation->unnamed_share += site && frame_is_unnamed(site) ? (double)us : 0;
		explanation->truncated_share += has_frame(explanation, row->stack, "[truncated]") ? (double)us : 0;
	} else if (row->key->evidence == EVIDENCE_KNOWN_FRAME) {
		if (has_frame(explanation, row->stack, "runtime.*"))
			explanation->goroutine_us += us;
		else if (has_frame(explanation, row->stack, "uv_run|BaseEventLoop.*|tokio::*"))
			explanation->event_loop_us += us;
	}
}

static int compare_numbers(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
	const struct row *left = left_pointer, *right = right_pointer;

	return compare_numbers(left->family, right->family)
		       ?: strcmp(left->key->object, right->key->object)
		       ?: compare_numbers(left->key->stack, right->key->stack)
		       ?: compare_numbers(left->key->evidence, right->key->evidence);
}

/* A waker's frames run from its leaf to its root, and then comes its name. In that order a pprof file cannot say
 * which file an inlined frame is from. */
static const char *site_of_waker(struct explanation *explanation, struct stack waker)
{
	for (enum code_origin origin = CODE_APPLICATION; origin < CODE_KERNEL; origin++)
		for (size_t i = 0; i + 1 < waker.depth; i++)
			if (sites_origin(&explanation->sites, waker.frames[i]) == origin &&
			    profile_frame(explanation->use->stacks, waker.frames[i]).type != FRAME_INLINED)
				return explanation_frame_name(explanation, waker, i);
	return NULL;
}

const char *explanation_waker_site(struct explanation *explanation, const struct finding *finding)
{
	return site_of_waker(explanation, finding->waker);
}

static int add_waker(struct maker *maker, const struct row *row, struct finding *finding)
{
	struct explanation *explanation = maker->explanation;
	struct stack whole = profile_stack(explanation->use->stacks, row->key->stack);

	if (whole.depth <= row->stack.depth + 1)
		return 0;
	struct stack stack = { whole.frames + row->stack.depth + 1, whole.depth - row->stack.depth - 1 };
	uint64_t key = hash_pair(hash_text(explanation_frame_name(explanation, stack, stack.depth - 1)),
				 hash_text(site_of_waker(explanation, stack)));
	struct waker *waker = table_insert(&maker->wakers, &key, NULL);
	if (!waker)
		return -ENOMEM;

	waker->us += row->sum->weight_us;
	if (row->sum->weight_us > waker->stack_us) {
		waker->stack = stack;
		waker->stack_us = row->sum->weight_us;
	}
	if (waker->us > finding->waker_us) {
		finding->waker = waker->stack;
		finding->waker_us = waker->us;
	}
	return 0;
}

/* A finding as its rows are added. */
struct draft {
	struct finding finding;
	uint64_t heaviest_row_us;
	uint64_t heaviest_object_us;
	uint64_t no_object_us;
};

static uint64_t weight_of(const struct row *first, const struct row *end)
{
	uint64_t us = 0;

	for (const struct row *row = first; row < end; row++)
		us += row->key->has_waker ? 0 : row->sum->weight_us;
	return us;
}

/* The rows are those of one object. */
static int add_rows(struct maker *maker, struct draft *draft, const struct row *first, const struct row *end)
{
	struct finding *finding = &draft->finding;
	uint64_t us = weight_of(first, end);

	draft->no_object_us += first->key->object[0] ? 0 : us;
	finding->object_count += us && first->key->object[0];
	if (!finding->object || (first->key->object[0] && us > draft->heaviest_object_us)) {
		finding->object = first->key->object;
		draft->heaviest_object_us = first->key->object[0] ? us : 0;
	}
	for (const struct row *row = first; row < end; row++) {
		if (row->key->has_waker) {
			if (add_waker(maker, row, finding))
				return -ENOMEM;
			continue;
		}
		finding->sum.weight_us += row->sum->weight_us;
		finding->sum.waits += row->sum->waits;
		finding->sum.longest_us = MAX(finding->sum.longest_us, row->sum->longest_us);
		if (row->sum->weight_us <= draft->heaviest_row_us)
			continue;
		draft->heaviest_row_us = row->sum->weight_us;
		finding->activity = row->key->activity;
		finding->reason = row->key->reason;
		finding->is_goroutine = row->key->is_goroutine;
		finding->evidence = row->key->activity == ACTIVITY_RUNNING ? EVIDENCE_ON_CPU : row->key->evidence;
		finding->service = row->key->service;
		finding->process = row->key->process;
		finding->stack = row->stack;
		finding->site = row->site;
	}
	return 0;
}

static size_t find_context(struct explanation *explanation, const struct finding *finding)
{
	size_t library = sites_find_library(&explanation->sites, finding->stack);

	if (library < finding->stack.depth || finding->site == finding->stack.depth ||
	    (finding->reason != REASON_EVENT && finding->reason != REASON_TIMER))
		return library;
	for (size_t i = finding->site + 1; i-- && finding->site - i <= CONTEXT_CALLERS;)
		if (sites_origin(&explanation->sites, finding->stack.frames[i]) == CODE_APPLICATION &&
		    name_tells_of_stall(explanation_frame_name(explanation, finding->stack, i), false))
			return i == finding->site ? finding->stack.depth : i;
	return finding->stack.depth;
}

static int finish_draft(struct maker *maker, struct draft *draft)
{
	struct explanation *explanation = maker->explanation;
	struct finding *finding = &draft->finding;
	findings *list = finding->activity == ACTIVITY_IDLE ? &explanation->idle : &explanation->busy;

	table_release(&maker->wakers);
	if (!finding->sum.weight_us)
		return 0;
	/* An object of a few of its waits would be taken for the cause of them all. */
	if (draft->no_object_us > finding->sum.weight_us / 2) {
		finding->object = "";
		finding->object_count = 0;
	}
	finding->call = sites_find_call(&explanation->sites, finding->stack);
	finding->context = find_context(explanation, finding);
	return ARRAY_PUSH(*list, *finding);
}

static const struct row *end_of_object(const struct row *row, const struct row *end)
{
	const char *object = row->key->object;

	while (row < end && row->key->object == object)
		row++;
	return row;
}

/* A number such as that in "pipe:[4711]" or "0x7f3a10" differs in each process, and tells the reader nothing. */
static bool is_told_apart(const struct row *row, uint64_t us, uint64_t family_us)
{
	return row->key->activity != ACTIVITY_IDLE && row->key->object[0] &&
	       !name_matches(row->key->object, "*:[*|0x*") && (double)us >= OWN_OBJECT_SHARE * (double)family_us;
}

static int add_family(struct maker *maker, const struct row *first, const struct row *end)
{
	uint64_t family_us = weight_of(first, end);
	struct draft rest = { 0 };
	int err = 0;

	for (const struct row *row = first, *next; !err && row < end; row = next) {
		struct draft own = { 0 };
		next = end_of_object(row, end);
		if (is_told_apart(row, weight_of(row, next), family_us))
			err = add_rows(maker, &own, row, next) ?: finish_draft(maker, &own);
	}
	for (const struct row *row = first, *next; !err && row < end; row = next) {
		next = end_of_object(row, end);
		if (!is_told_apart(row, weight_of(row, next), family_us))
			err = add_rows(maker, &rest, row, next);
	}
	return err ?: finish_draft(maker, &rest);
}

static int compare_findings(const void *left_pointer, const void *right_pointer)
{
	const struct finding *left = left_pointer, *right = right_pointer;

	return compare_numbers(right->sum.weight_us, left->sum.weight_us)
		       ?: strcmp(left->process, right->process)
		       ?: strcmp(left->object, right->object) ?: compare_numbers(left->reason, right->reason);
}

/* Two rivals for a CPU each wait as long as they run. Which of the two figures is larger is then chance, and the wait
 * is the one that the reader did not expect. */
static void break_tie(findings *busy)
{
	struct finding *first = busy->items;

	for (size_t i = 1; i < busy->count && first->activity == ACTIVITY_RUNNING; i++) {
		struct finding other = busy->items[i];
		if ((double)other.sum.weight_us < NEAR_TIE * (double)first->sum.weight_us)
			return;
		if (other.reason == REASON_CPU || other.reason == REASON_THROTTLED || other.reason == REASON_GIL) {
			memmove(first + 1, first, i * sizeof(*first));
			*first = other;
		}
	}
}

/* A shell or make waits for as long as its children work, which says nothing new. A wait for a child that only sleeps,
 * or is not in the profile, does. A COMMAND's child may be a wrapper, so there any other program counts. */
static void mark_waits_for_children(struct explanation *explanation)
{
	bool has_all_children = strcmp(explanation->use->description.target_type, "command") == 0;

	ARRAY_FOREACH(finding, explanation->busy) {
		uint64_t child_us = 0;
		if (finding->reason != REASON_CHILD)
			continue;
		ARRAY_FOREACH(other, explanation->busy)
			if (other->process != finding->process &&
			    (has_all_children || other->process == finding->object))
				child_us += other->sum.weight_us;
		finding->is_explained_by_child = child_us >= finding->sum.weight_us / 2;
	}
}

static uint64_t busy_us(const struct service_time *service)
{
	return service->us[ACTIVITY_RUNNING] + service->us[ACTIVITY_STALLED];
}

static int compare_services(const void *left_pointer, const void *right_pointer)
{
	const struct service_time *left = left_pointer, *right = right_pointer;
	return compare_numbers(busy_us(right), busy_us(left)) ?: strcmp(left->service, right->service);
}

static int sum_services(struct maker *maker)
{
	struct sums {
		struct service_time time;
		uint64_t stalled_us[REASON_COUNT];
	};
	CLEANUP(table_release) struct table by_name = TABLE_OF(const char *, struct sums);
	struct explanation *explanation = maker->explanation;

	ARRAY_FOREACH(row, maker->rows) {
		if (row->key->has_waker)
			continue;
		struct sums *sums = table_insert(&by_name, (const void *)&row->key->service, NULL);
		if (!sums)
			return -ENOMEM;
		sums->time.service = row->key->service;
		sums->time.us[row->key->activity] += row->sum->weight_us;
		if (row->key->activity != ACTIVITY_STALLED)
			continue;
		sums->stalled_us[row->key->reason] += row->sum->weight_us;
		if (sums->stalled_us[row->key->reason] > sums->stalled_us[sums->time.reason])
			sums->time.reason = row->key->reason;
	}
	TABLE_FOREACH(struct sums, sums, &by_name)
		if (ARRAY_PUSH(explanation->services, sums->time))
			return -ENOMEM;
	if (explanation->services.items)
		qsort(explanation->services.items, explanation->services.count, sizeof(struct service_time),
		      compare_services);
	return 0;
}

static void sort_findings(findings *list)
{
	if (list->items)
		qsort(list->items, list->count, sizeof(*list->items), compare_findings);
}

int explanation_make(struct explanation *explanation, const struct time_use *use)
{
	*explanation = (struct explanation){ use, .sites = { .profile = use->stacks } };
	CLEANUP(maker_release)
	struct maker maker = { explanation, .clues = { .sites = &explanation->sites },
			       .idle_sites = TABLE_OF(uint64_t, bool), .wakers = TABLE_OF(uint64_t, struct waker) };

	if (list_rows(&maker) || sum_services(&maker))
		return -ENOMEM;
	if (!maker.rows.items)
		return 0;
	ARRAY_FOREACH(row, maker.rows) {
		if (find_family(&maker, row))
			return -ENOMEM;
		if (!row->key->has_waker)
			add_to_totals(explanation, row);
	}
	qsort(maker.rows.items, maker.rows.count, sizeof(*maker.rows.items), compare_rows);
	for (const struct row *first = maker.rows.items, *last = first + maker.rows.count, *end; first < last;
	     first = end) {
		for (end = first; end < last && end->family == first->family;)
			end++;
		if (add_family(&maker, first, end))
			return -ENOMEM;
	}
	sort_findings(&explanation->busy);
	sort_findings(&explanation->idle);
	break_tie(&explanation->busy);
	mark_waits_for_children(explanation);

	double busy = (double)MAX(explanation->us[ACTIVITY_RUNNING] + explanation->us[ACTIVITY_STALLED], (uint64_t)1);
	explanation->unnamed_share /= busy;
	explanation->truncated_share /= busy;
	return 0;
}
