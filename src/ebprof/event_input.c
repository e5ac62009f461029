#include "ebprof/event_input.h"

#include <string.h>
#include <sys/stat.h>

#include "ebprof/input.h"

static int load_directory(const struct invocation *invocation, const char *path,
			  const struct event_selection *selection, struct events *into)
{
	CLEANUP(store_free) struct store *store = NULL;
	struct problem problem = { "" };

	if (!input_is_directory(path) && (!access(path, F_OK) || !strcmp(path, "-"))) {
		log_error("%s: only the directory that ebprofd writes has events; give that, with --since and --until",
			  path);
		return -ENOTDIR;
	}
	int err = invocation->selection ? input_check_labels(invocation->selection, path) : 0;
	if (err)
		return err;

	err = store_open(path, &store, &problem) ?: store_read_events(store, selection, into, &problem);
	if (err)
		log_error("%s", problem.text);
	return err;
}

static int check_coverage(const struct events *events, const char *path)
{
	const struct event_coverage *first_missing = NULL;
	size_t missing = 0;

	ARRAY_FOREACH(coverage, events->coverage)
		if (!coverage->contents && !missing++)
			first_missing = coverage;
	if (missing == events->coverage.count) {
		log_error("%s has no events in that time: ebprofd ran with --no-events, or was a version without them",
			  path);
		return -ENODATA;
	}
	if (first_missing)
		log_warning("%zu of %zu windows %s no events; the first starts at %s", missing, events->coverage.count,
			    missing == 1 ? "has" : "have", stem_time(first_missing->start_ns).text);
	return 0;
}

static bool was_given_before(const struct invocation *invocation, size_t index)
{
	struct stat own, other;

	for (size_t i = 0; i < index && !stat(invocation->arguments.items[index], &own); i++)
		if (!stat(invocation->arguments.items[i], &other) && own.st_dev == other.st_dev &&
		    own.st_ino == other.st_ino)
			return true;
	return false;
}

int event_input_load(const struct invocation *invocation, struct event_selection selection, struct events **ret)
{
	CLEANUP(events_free) struct events *events = NULL;

	if (!selection.filter && invocation->selection)
		selection.filter = &invocation->selection->filter;

	int err = events_new(&events);
	for (size_t i = 0; !err && i < invocation->arguments.count; i++) {
		const char *path = invocation->arguments.items[i];
		if (was_given_before(invocation, i))
			log_warning("%s is given twice, and read once", path);
		else if (load_directory(invocation, path, &selection, events))
			return -EINVAL;
	}
	if (err || events_finish(events)) {
		log_error("out of memory");
		return -ENOMEM;
	}
	err = check_coverage(events, invocation->arguments.items[0]);
	if (!err)
		*ret = TAKE(events);
	return err;
}
