#include "store/time_reader.h"

#include "store/window.h"

/* Time that is in a wall profile need not be read again from the others. */
static bool is_wanted(const struct metadata *metadata, enum kind kind, enum kind chosen)
{
	bool has_waits = metadata->kinds[KIND_OFFCPU].is_on || metadata->kinds[KIND_WAKERS].is_on;

	if (!metadata->kinds[kind].is_on || (chosen && kind != chosen && kind != KIND_WAKERS))
		return false;
	if (kind == chosen || kind == KIND_WALL || kind == KIND_GOROUTINES)
		return true;
	if (kind == KIND_WAKERS)
		return chosen != KIND_CPU;
	return !metadata->kinds[KIND_WALL].is_on &&
	       (kind == KIND_CPU || kind == KIND_OFFCPU || (kind == KIND_LOCKS && !has_waits));
}

int store_read_time_use(const struct store *store, uint64_t stem, const struct metadata *metadata, enum kind chosen,
			const struct profile_filter *filter, struct time_use *into, struct problem *problem)
{
	CLEANUP(window_release) struct window window = { 0 };
	int err = 0;

	for (enum kind kind = KIND_CPU; !err && kind < KIND_COUNT; kind++)
		if (is_wanted(metadata, kind, chosen))
			err = store_read_profile(store, stem, metadata, kind, filter, &window.profiles[kind], problem);
	if (!err && window.profiles[KIND_OFFCPU]) {
		err = store_read_running(store, stem, metadata, filter, &window.running, problem);
		if (err == -ENODATA && chosen && metadata->kinds[KIND_CPU].is_on)
			err = store_read_profile(store, stem, metadata, KIND_CPU, filter, &window.profiles[KIND_CPU],
						 problem);
		err = err == -ENODATA ? 0 : err;
	}
	if (err)
		return err;
	problem->text[0] = '\0';

	err = time_use_add(into, window.profiles, window.running);
	return err == -ENODATA ? 0 : err;
}
