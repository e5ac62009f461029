#include "ebprof/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/activity/selected.h"
#include "analysis/site_weights.h"
#include "base/text.h"
#include "format/format.h"
#include "profile/grouping.h"
#include "profile/labels.h"
#include "profile/levels.h"
#include "render/text/no_match.h"
#include "store/store.h"

#define MAX_METADATA_BYTES (16 * MIB)

struct loader {
	const struct selection *selection;
	struct profile_filter filter;
	unsigned flags;
	bool has_other_inputs;
	struct profile *sum;
	struct levels levels;
	struct problem problem;
};

bool input_is_directory(const char *path)
{
	struct stat status;
	return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int input_check_labels(const struct selection *selection, const char *directory)
{
	struct loader loader = { .selection = selection, .filter = selection->filter };

	int err = no_match_check_labels(&loader.filter, NULL, &loader.problem);
	if (err)
		log_error("%s: %s", directory, loader.problem.text);
	return err;
}

/* What activity_select() could work out counts as a label, even in folded text. */
static bool needs_recorded_labels(const struct profile_filter *filter, const struct profile *profile)
{
	struct grouping grouping = { 0 };
	bool is_judged = activity_applies(profile_description(profile)->kind);

	for (size_t i = 0; i < filter->where_count; i++)
		if ((!is_judged || !activity_gives_label(filter->where[i].key)) &&
		    !(condition_is_on_host(&filter->where[i]) && profile_description(profile)->host[0]))
			return true;
	grouping_parse(filter->group_by ?: "", &grouping);
	for (size_t i = 0; i < grouping.count; i++)
		if (!is_judged || !activity_gives_label(grouping.levels[i].key))
			return true;
	return false;
}

/* A selection that a file cannot honour must not pass for one that it did. */
static int check_selection(struct loader *loader, const struct format_result *file)
{
	const struct description *description = profile_description(file->profile);
	const struct profile_filter *filter = &loader->filter;
	enum kind wanted = loader->selection->kind;

	if (wanted && description->kind != wanted && (description->kind || description->event[0]))
		return problem_set(&loader->problem, -EINVAL, "holds %s, not %s; leave out --kind or give another file",
				   description->kind ? kind_info(description->kind)->name : description->event,
				   kind_info(wanted)->name);
	if ((filter->since_ns || filter->until_ns) && description->end_ns <= description->start_ns)
		return problem_set(&loader->problem, -EINVAL,
				   "has no times for --since or --until; give ebprofd's directory or a .pb.gz file");
	if (file->folded && needs_recorded_labels(filter, file->profile))
		return problem_set(
			&loader->problem, -EINVAL,
			"is folded text, which has no labels for --where or --group-by; use --focus, or give ebprofd's directory or a .pb.gz file");
	if (filter->hide_idle && !description->kind)
		return problem_set(&loader->problem, -EINVAL,
				   "does not say what it measures, which --hide-idle needs; add --kind offcpu");
	return no_match_check_labels(&loader->filter, file->profile, &loader->problem);
}

struct path {
	char text[PATH_MAX + sizeof(struct stem_name)];
};

static struct path sibling(const char *path, const struct stem_parts *parts, enum stem_file file)
{
	struct path sibling;

	snprintf(sibling.text, sizeof(sibling.text), "%.*s%s", (int)MIN(text_base_name(path) - path, PATH_MAX), path,
		 stem_file_name(parts->time_ns, file == STEM_METADATA ? KIND_UNKNOWN : parts->kind, file).text);
	return sibling;
}

/* A window's folded file is described by the JSON beside it, or failing that by its name. */
static struct description describe_window(const char *path, const struct stem_parts *parts)
{
	struct path json = sibling(path, parts, STEM_METADATA);
	CLEANUP(close) int fd = open(json.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;
	bool readable = fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
			(size_t)status.st_size <= MAX_METADATA_BYTES;
	bool exists = fd >= 0;
	CLEANUP(fclose) FILE *stream = readable ? fdopen(TAKE_FD(fd), "r") : NULL;
	CLEANUP(metadata_free) struct metadata *metadata = NULL;

	if (!stream || metadata_read(stream, &metadata, NULL) || !metadata->end_ns ||
	    !metadata->kinds[parts->kind].is_on) {
		if (exists)
			log_warning("%s is damaged, so the window's rate, period and host are not known", json.text);
		return (struct description){ .kind = parts->kind, .unit = kind_info(parts->kind)->unit };
	}
	struct description description = metadata_describe(metadata, parts->kind);
	grouping_mark_applied(&description);
	return description;
}

static void describe_bare_counts(const struct selection *selection, struct description *description)
{
	if (!description->unit) {
		description->kind = selection->kind;
		description->unit = selection->unit      ? selection->unit
				    : selection->rate_hz ? UNIT_SAMPLES
							 : kind_info(selection->kind)->unit;
	}
	if (description->unit == UNIT_SAMPLES && !description->rate_hz && !description->period_ns)
		description->rate_hz = selection->rate_hz;
}

static int read_file(struct loader *loader, const char *path, struct format_result *ret)
{
	struct format_request request = { .kind = loader->selection->kind,
					  .sample_type = loader->selection->sample_type };
	bool is_stdin = strcmp(path, "-") == 0;

	if (is_stdin && isatty(STDIN_FILENO))
		return problem_set(&loader->problem, -EINVAL, "is a terminal; pipe a profile in, or name a file");
	CLEANUP(fclose) FILE *file = is_stdin ? NULL : fopen(path, "re");
	if (!is_stdin && !file)
		return problem_set(&loader->problem, -errno, "cannot be opened: %s", strerror(errno));
	return format_read(is_stdin ? stdin : file, &request, ret, &loader->problem);
}

static bool needs_pprof(const struct profile_filter *filter)
{
	return filter->since_ns || filter->until_ns || profile_filter_needs_details(filter) || !filter->flatten ||
	       filter->rename;
}

static void keep_details(struct loader *loader, enum kind kind)
{
	if (loader->flags & INPUT_KEEP_VERDICTS)
		profile_filter_keep_verdicts(&loader->filter, kind);
	if ((loader->flags & INPUT_KEEP_SITES) && site_weights_suit(kind)) {
		loader->filter.flatten = false;
		loader->filter.wants_activity = true;
	}
}

/* `cpu_path` is that of the same window's CPU samples, or NULL. A verdict does without them if they cannot be read. */
static int select_activity(struct loader *loader, struct profile *profile, const char *cpu_path)
{
	struct format_result cpu = { 0 };

	if (!activity_is_selected(&loader->filter))
		return 0;
	bool is_needed =
		cpu_path && activity_needs_cpu(profile_description(profile)->kind) && activity_is_missing(profile);
	CLEANUP(fclose) FILE *file = is_needed ? fopen(cpu_path, "re") : NULL;
	if (file)
		format_read(file, &(struct format_request){ .kind = KIND_CPU }, &cpu, NULL);

	int err = activity_select(profile, cpu.profile, &loader->filter);
	profile_free(cpu.profile);
	return err;
}

/* Takes over the profile, to which the filter has been applied. */
static int add_level_or_sum(struct loader *loader, struct profile *profile)
{
	if (profile_description(profile)->is_level)
		return levels_add(&loader->levels, profile);
	return profile_absorb(&loader->sum, profile, NULL, &loader->problem);
}

static int add_file(struct loader *loader, struct profile *profile)
{
	CLEANUP(profile_free) struct profile *level = NULL;

	if (!profile_description(profile)->is_level)
		return profile_absorb(&loader->sum, profile, &loader->filter, &loader->problem);
	return profile_absorb(&level, profile, &loader->filter, &loader->problem)
		       ?: add_level_or_sum(loader, TAKE(level));
}

static int load_file(struct loader *loader, const char *path, const char *name)
{
	struct format_result file = { 0 };
	struct stem_parts parts = { 0 };
	bool is_window = stem_parse_file_name(text_base_name(path), &parts) && parts.kind;
	struct path pprof = is_window ? sibling(path, &parts, STEM_PPROF) : (struct path){ 0 };
	struct path cpu = sibling(path, &(struct stem_parts){ .time_ns = parts.time_ns, .kind = KIND_CPU }, STEM_PPROF);

	keep_details(loader, is_window ? parts.kind : KIND_UNKNOWN);
	bool use_pprof = is_window && needs_pprof(&loader->filter) && !access(path, R_OK) && !access(pprof.text, R_OK);

	int err = read_file(loader, use_pprof ? pprof.text : path, &file);
	if (err)
		return err;
	CLEANUP(profile_free) struct profile *profile = file.profile;
	struct description *description = profile_edit_description(profile);

	if (file.skipped.count)
		log_warning("%s: skipped %" PRIu64 " %s not \"frame;frame COUNT\"; the first is line %" PRIu64, name,
			    file.skipped.count, file.skipped.count == 1 ? "line that is" : "lines that are",
			    file.skipped.first_line);
	if (file.warning.text[0])
		log_warning("%s: %s", name, file.warning.text);
	if (is_window && file.folded && !description->decimals)
		*description = describe_window(path, &parts);
	else if (is_window && parts.kind == KIND_ALLOC)
		description->is_level |= describe_window(path, &parts).is_level;
	describe_bare_counts(loader->selection, description);
	keep_details(loader, description->kind);
	err = loader->filter.rename ? loader->filter.rename(loader->filter.rename_context, &profile, &loader->problem)
				    : 0;
	file.profile = profile;
	if (!err)
		err = select_activity(loader, profile, is_window ? cpu.text : NULL) ?: check_selection(loader, &file);
	return err ? err : add_file(loader, TAKE(profile));
}

static int load_directory(struct loader *loader, const char *path)
{
	CLEANUP(store_free) struct store *store = NULL;
	CLEANUP(profile_free) struct profile *sum = NULL;

	int err = no_match_check_labels(&loader->filter, NULL, &loader->problem)
			  ?: store_open(path, &store, &loader->problem);
	if (err)
		return err;

	enum kind kind =
		loader->selection->kind ?: store_default_kind(store, loader->filter.since_ns, loader->filter.until_ns);
	keep_details(loader, kind);
	err = store_sum(store, kind, &loader->filter, &sum, &loader->problem);
	/* One of several hosts may have been down. */
	if (err == -ENODATA && loader->has_other_inputs && (loader->filter.since_ns || loader->filter.until_ns)) {
		log_warning("%s", loader->problem.text);
		return 0;
	}
	return err || !sum ? err : add_level_or_sum(loader, TAKE(sum));
}

static int load_one(struct loader *loader, const char *path)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;

	loader->problem.text[0] = '\0';
	int err = input_is_directory(path) ? load_directory(loader, path) : load_file(loader, path, name);
	if (err && input_is_directory(path) && strstr(loader->problem.text, path))
		log_error("%s", loader->problem.text);
	else if (err)
		log_error("%s: %s", name, loader->problem.text[0] ? loader->problem.text : strerror(-err));
	return err;
}

/* A pattern such as "*.cpu.*" names each window twice, side by side. */
static void warn_of_twins(const char *const *paths, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct stem_parts parts;
		if (stem_parse_file_name(text_base_name(paths[i - 1]), &parts) && parts.kind &&
		    parts.file != STEM_PPROF && strcmp(sibling(paths[i - 1], &parts, STEM_PPROF).text, paths[i]) == 0) {
			log_warning(
				"%s holds the same samples as the folded file beside it, so they count twice; give one of them, or the directory",
				paths[i]);
			return;
		}
	}
}

static void warn_of_repeats(const char *const *paths, size_t count)
{
	struct intern seen = { 0 };
	uint32_t known = 0, id = 0;

	for (size_t i = 0; i < count; i++) {
		struct stat status;
		if (stat(paths[i], &status) ||
		    intern_add(&seen, (uint64_t[]){ status.st_dev, status.st_ino }, 2 * sizeof(uint64_t), &id))
			continue;
		if (id < known) {
			log_warning("%s is given more than once, so its samples count more than once", paths[i]);
			break;
		}
		known++;
	}
	intern_release(&seen);
}

static void warn_of_thinning(const struct profile_filter *filter, const struct description *description)
{
	const char *tid = label_names[LABEL_TID];
	bool asks_for_threads = filter->group_by && strstr(filter->group_by, tid);

	for (size_t i = 0; i < filter->where_count; i++)
		asks_for_threads |= strcmp(filter->where[i].key, tid) == 0;
	if (description->is_thinned && asks_for_threads)
		log_warning("thinned windows have no tid; choose by thread, or a more recent period");
}

static void warn_of_widening(const struct description *description)
{
	if (description->is_widened && description->is_level)
		log_warning("memory in use is known only at the end of each window, so this is the level at %s",
			    description_format_time(description->end_ns).text);
	else if (description->is_widened)
		log_warning("the samples are not timed that finely, so the period was widened: from %s to %s",
			    description_format_time(description->start_ns).text,
			    description_format_time(description->end_ns).text);
}

int input_load(const struct selection *selection, const char *const *paths, size_t count, unsigned flags,
	       struct profile **ret)
{
	CLEANUP(census_release) struct census census = CENSUS_EMPTY;
	struct loader loader = { selection, selection->filter, .flags = flags };
	int err = 0;

	warn_of_twins(paths, count);
	warn_of_repeats(paths, count);
	loader.has_other_inputs = count > 1;
	loader.filter.census = &census;
	loader.filter.labels_host = true;
	loader.filter.flatten = loader.filter.drop_time = flags & INPUT_FLAT;
	for (size_t i = 0; i < count && !err; i++)
		err = load_one(&loader, paths[i]);
	if (!err && (err = levels_finish(&loader.levels, &loader.sum, &loader.problem)))
		log_error("%s", loader.problem.text);
	levels_release_cleanup(&loader.levels);
	CLEANUP(profile_free) struct profile *sum = loader.sum;
	if (!err && !sum)
		log_error("no input has a window in that time");
	if (err || !sum)
		return err ? err : -ENODATA;

	warn_of_thinning(&loader.filter, profile_description(sum));
	if (!profile_total(sum)) {
		log_at(flags & INPUT_MAY_BE_EMPTY ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, "%s%s: %s", paths[0],
		       count > 1 ? " and the rest" : "", no_match_explain(&loader.filter).text);
		if (!(flags & INPUT_MAY_BE_EMPTY))
			return -ENODATA;
	}
	warn_of_widening(profile_description(sum));
	profile_compact(sum);
	*ret = TAKE(sum);
	return 0;
}

int input_load_arguments(const struct invocation *invocation, unsigned flags, struct profile **ret)
{
	return input_load(invocation->selection, invocation->arguments.items, invocation->arguments.count, flags, ret);
}
