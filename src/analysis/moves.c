#include "analysis/moves.h"

#include <string.h>

/* A file's code has moved if so much of a run is at an address that the other side never has. */
#define MOVED_FILE_SHARE 0.01

enum sides {
	SIDE_BASE = 1,
	SIDE_NEW = 2,
	SIDE_BOTH = SIDE_BASE | SIDE_NEW,
};

struct call {
	uint32_t caller;
	uint32_t callee;
};

struct handover {
	uint32_t function;
	uint32_t is_self;
	uint32_t caller;
};

/* The sides on which each function and each call is found. */
struct presence {
	uint8_t *functions;
	struct table calls;
};

static void presence_release_cleanup(struct presence *presence)
{
	free(presence->functions);
	table_release(&presence->calls);
}

void moves_release_cleanup(struct moves *moves)
{
	free(moves->kept);
	table_release(&moves->handovers);
}

static enum sides side_of(const struct moves *moves, size_t run)
{
	return run < moves->base_count ? SIDE_BASE : SIDE_NEW;
}

/* The length of "[app" in "[app+0x1a40]", or 0 if the function has a name. */
static size_t file_name_length(const char *name)
{
	const char *offset = frame_is_unnamed(name) ? strstr(name, "+0x") : NULL;
	return offset ? offset - name : 0;
}

/* Once code has moved, an address that both sides have may well be two different functions. */
static int forget_moved_files(const struct moves *moves, struct presence *presence)
{
	CLEANUP(intern_release) struct intern files = { 0 };
	uint32_t id = 0;

	for (uint32_t function = 0; function < moves->root; function++) {
		const char *name = function_weights_name(moves->runs, function);
		size_t length = presence->functions[function] == SIDE_BOTH ? 0 : file_name_length(name);
		for (const struct function_weights *run = moves->runs; length && run < moves->runs + moves->run_count;
		     run++) {
			double share = (double)function_weights_weight(run, function).total /
				       (double)profile_total(run->profile);
			if (share >= MOVED_FILE_SHARE && intern_add(&files, name, length, &id))
				return -ENOMEM;
		}
	}
	for (uint32_t function = 0; intern_count(&files) && function < moves->root; function++) {
		const char *name = function_weights_name(moves->runs, function);
		if (intern_find(&files, name, file_name_length(name), &id))
			presence->functions[function] = 0;
	}
	return 0;
}

static int note_calls(const struct moves *moves, size_t run, struct presence *presence)
{
	const struct function_weights *weights = &moves->runs[run];

	for (size_t i = 0; i < profile_sample_count(weights->profile); i++) {
		struct stack stack = profile_stack(weights->profile, profile_samples(weights->profile)[i].stack);
		struct call call = { .caller = moves->root };
		for (size_t depth = 0; depth < stack.depth; depth++) {
			call.callee = weights->function_of_frame[stack.frames[depth]];
			if (presence->functions[call.callee] != SIDE_BOTH)
				continue;
			uint8_t *sides = table_insert(&presence->calls, &call, NULL);
			if (!sides)
				return -ENOMEM;
			*sides |= side_of(moves, run);
			call.caller = call.callee;
		}
	}
	return 0;
}

static int note_handover(struct moves *moves, size_t run, struct handover handover)
{
	return side_of(moves, run) == SIDE_BASE || table_insert(&moves->handovers, &handover, NULL) ? 0 : -ENOMEM;
}

static struct function_weight *kept_weights(const struct moves *moves, size_t run)
{
	return moves->kept + run * (moves->root + 1);
}

static int reduce_stacks(struct moves *moves, size_t run, const struct presence *presence)
{
	const struct function_weights *weights = &moves->runs[run];
	struct function_weight *kept = kept_weights(moves, run);
	/* So that recursion counts once. */
	CLEANUP(free) size_t *last_sample = calloc(moves->root + 1, sizeof(*last_sample));
	int err = last_sample ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < profile_sample_count(weights->profile); i++) {
		const struct sample *sample = &profile_samples(weights->profile)[i];
		struct stack stack = profile_stack(weights->profile, sample->stack);
		struct call call = { .caller = moves->root };
		uint32_t last_kept = moves->root;

		for (size_t depth = 0; !err && depth < stack.depth; depth++) {
			call.callee = weights->function_of_frame[stack.frames[depth]];
			const uint8_t *sides = table_find(&presence->calls, &call);
			if (sides && *sides == SIDE_BOTH) {
				last_kept = call.callee;
				kept[last_kept].total += last_sample[last_kept] == i + 1 ? 0 : sample->weight;
				last_sample[last_kept] = i + 1;
			} else {
				err = note_handover(moves, run, (struct handover){ call.callee, false, last_kept });
			}
			call.caller = sides ? call.callee : call.caller;
		}
		kept[moves->root].total += sample->weight;
		kept[last_kept].self += sample->weight;
		if (!err && last_kept != call.callee)
			err = note_handover(moves, run, (struct handover){ call.callee, true, last_kept });
	}
	return err;
}

int moves_find(struct moves *moves, const struct function_weights *runs, size_t run_count, size_t base_count)
{
	CLEANUP(presence_release) struct presence presence = { .calls = TABLE_OF(struct call, uint8_t) };

	*moves = (struct moves){ .runs = runs,
				 .run_count = run_count,
				 .base_count = base_count,
				 .root = intern_count(runs->names),
				 .handovers = TABLE_OF(struct handover, bool) };
	moves->kept = calloc(run_count * (moves->root + 1) + 1, sizeof(*moves->kept));
	presence.functions = calloc(moves->root + 1, sizeof(*presence.functions));
	if (!moves->kept || !presence.functions)
		return -ENOMEM;

	for (size_t run = 0; run < run_count; run++)
		for (uint32_t function = 0; function < moves->root; function++)
			if (function_weights_weight(&runs[run], function).total)
				presence.functions[function] |= side_of(moves, run);
	int err = forget_moved_files(moves, &presence);
	for (size_t run = 0; run < run_count && !err; run++)
		err = note_calls(moves, run, &presence);
	for (size_t run = 0; run < run_count && !err; run++)
		err = reduce_stacks(moves, run, &presence);
	return err;
}

static void add_weights(const struct moves *moves, uint32_t function, bool is_self, double *sums)
{
	for (size_t run = 0; run < moves->run_count; run++) {
		struct function_weight weight = kept_weights(moves, run)[function];
		sums[run] += (double)(is_self ? weight.self : weight.total);
	}
}

void moves_own_weights(const struct moves *moves, uint32_t function, bool is_self, double *ret)
{
	memset(ret, 0, moves->run_count * sizeof(*ret));
	add_weights(moves, function, is_self, ret);
}

bool moves_caller_weights(const struct moves *moves, uint32_t function, bool is_self, double *ret)
{
	bool has_callers = false;

	memset(ret, 0, moves->run_count * sizeof(*ret));
	TABLE_FOREACH(bool, entry, &moves->handovers) {
		const struct handover *handover = table_key(&moves->handovers, entry);
		if (handover->function == function && handover->is_self == is_self) {
			add_weights(moves, handover->caller, is_self, ret);
			has_callers = true;
		}
	}
	return has_callers;
}
