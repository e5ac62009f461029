#include "target/maps.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/units.h"

#define HEXADECIMAL 16
#define PROC_PATH_BYTES 32
/* Some 700,000 ordinary lines. A process can make the file far longer, with long paths. */
#define MAX_TEXT_BYTES (64 * MIB)

struct maps_line {
	struct mapping mapping;
	bool is_executable;
};

struct maps_parser {
	struct maps_listing listing;
	size_t max_bytes;
	/* The file that the process executed, as /proc names it. */
	char program[PATH_MAX];
	/* The last two lines, the later one first. Their paths are no longer valid. */
	struct maps_line before[2];
	/* Whether the last line was listed, and may be a copy of the program's code. */
	bool follows_copy;
};

/* "start-end rwxp offset major:minor inode   name". The mapping's path points into the text. */
static bool parse_line(char *text, const char *program, struct maps_line *ret)
{
	struct mapping mapping = { 0 };
	char *at = text;

	text[strcspn(text, "\n")] = '\0';
	mapping.start = strtoull(at, &at, HEXADECIMAL);
	if (*at++ != '-')
		return false;
	mapping.end = strtoull(at, &at, HEXADECIMAL);
	if (strnlen(at, sizeof(" rwxp")) < sizeof(" rwxp"))
		return false;
	bool is_executable = at[sizeof(" rw") - 1] == 'x';
	mapping.offset = strtoull(at + sizeof(" rwxp"), &at, HEXADECIMAL);
	unsigned major = strtoul(at, &at, HEXADECIMAL);
	if (*at++ != ':')
		return false;
	mapping.file.device = makedev(major, strtoul(at, &at, HEXADECIMAL));
	mapping.file.inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	mapping.is_program = mapping.file.inode && strcmp(at, program) == 0;
	at[mapping_path_length(at, mapping.file.inode)] = '\0';
	mapping.path = at;
	*ret = (struct maps_line){ mapping, is_executable };
	return true;
}

static uint64_t bias_of(const struct maps_line *line)
{
	return line->mapping.start - line->mapping.offset;
}

/* The part of the program's file that tells where in it the code of `copy` came from, or NULL if it is no copy. Each
 * segment may be shifted by another amount, so one that is not code counts only if those on both sides agree. */
static const struct maps_line *find_original(const struct maps_line *below, const struct maps_line *copy,
					     const struct maps_line *above)
{
	bool is_below = below->mapping.is_program && below->mapping.end == copy->mapping.start;
	bool is_above = above->mapping.is_program && above->mapping.start == copy->mapping.end;

	if (is_below && below->is_executable)
		return below;
	if (is_above && above->is_executable)
		return above;
	return is_below && is_above && bias_of(below) == bias_of(above) ? below : NULL;
}

/* Lists code that the program has moved into huge pages as the part of its file that it was. */
static int restore_huge_copy(struct maps_parser *parser, const struct maps_line *above)
{
	const struct maps_line *original = find_original(&parser->before[1], &parser->before[0], above);
	if (!original)
		return 0;

	struct mapping *copy = &parser->listing.mappings.items[parser->listing.mappings.count - 1];
	uint32_t path_id;
	int err = intern_add(&parser->listing.paths, parser->program,
			     mapping_path_length(parser->program, original->mapping.file.inode), &path_id);
	if (err)
		return err;
	copy->path = intern_get(&parser->listing.paths, path_id);
	copy->offset = copy->start - bias_of(original);
	copy->file = original->mapping.file;
	copy->is_program = true;
	return 0;
}

/* Half of the room is kept for files, which have names. */
static bool has_room(const struct maps_parser *parser, const struct mapping *mapping)
{
	size_t bytes = parser->listing.mappings.count * sizeof(*mapping) + intern_bytes(&parser->listing.paths);
	return bytes < (mapping->path[0] ? parser->max_bytes : parser->max_bytes / 2);
}

static int take_line(struct maps_parser *parser, struct maps_line line)
{
	struct maps_listing *listing = &parser->listing;
	const struct mapping *last =
		listing->mappings.count ? &listing->mappings.items[listing->mappings.count - 1] : NULL;

	int err = TAKE_OR(parser->follows_copy, false) ? restore_huge_copy(parser, &line) : 0;
	parser->before[1] = parser->before[0];
	parser->before[0] = line;
	/* The file is read in pieces, and a mapping that grew in between is shown twice. */
	if (last)
		line.mapping.offset += MAX(last->end, line.mapping.start) - line.mapping.start;
	if (last)
		line.mapping.start = MAX(last->end, line.mapping.start);
	if (err || !line.is_executable || line.mapping.start >= line.mapping.end)
		return err;
	if (!has_room(parser, &line.mapping)) {
		listing->is_partial = true;
		return 0;
	}

	parser->follows_copy = mapping_may_be_huge_copy(&line.mapping);
	line.mapping.seen_ns = listing->start_ns;
	line.mapping.path = intern_string(&listing->paths, line.mapping.path);
	return line.mapping.path ? ARRAY_PUSH(listing->mappings, line.mapping) : -ENOMEM;
}

static int parse_file(struct maps_parser *parser, FILE *file)
{
	CLEANUP(free) char *text = NULL;
	size_t size = 0, text_bytes = 0;

	for (ssize_t length; (length = getline(&text, &size, file)) > 0;) {
		struct maps_line line;
		int err = parse_line(text, parser->program, &line) ? take_line(parser, line) : 0;
		if (err)
			return err;
		parser->listing.line_count++;
		text_bytes += length;
		if (text_bytes > MAX_TEXT_BYTES) {
			parser->listing.is_partial = true;
			return 0;
		}
	}
	/* getline() sets no error flag when it runs out of memory. */
	return feof(file) ? 0 : -ESRCH;
}

int maps_read_blocking(uint32_t tid, size_t max_bytes, struct maps_listing *ret)
{
	struct maps_parser parser = { .listing.start_ns = clock_monotonic_ns(), .max_bytes = max_bytes };
	char path[PROC_PATH_BYTES];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", tid);
	CLEANUP(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return -errno;
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/exe", tid);
	if (readlink(path, parser.program, sizeof(parser.program) - 1) < 0)
		parser.program[0] = '\0';

	int err = parse_file(&parser, file);
	if (err || !parser.listing.mappings.count) {
		maps_listing_release(&parser.listing);
		return err ? err : -ESRCH;
	}
	parser.listing.end_ns = clock_monotonic_ns();
	*ret = parser.listing;
	return 0;
}

struct maps_job {
	uint32_t pid;
	uint32_t tid;
	size_t max_bytes;
	struct maps_listing found;
};

/* The PID is tried first, as a thread's number may be another's by now. */
static int run_job(void *data)
{
	struct maps_job *job = data;
	int err = maps_read_blocking(job->pid, job->max_bytes, &job->found);

	return err == -ESRCH && job->tid != job->pid ? maps_read_blocking(job->tid, job->max_bytes, &job->found) : err;
}

static void free_job(void *data)
{
	maps_listing_release(&((struct maps_job *)data)->found);
	free(data);
}

int maps_read(struct target_io *io, uint32_t pid, uint32_t tid, size_t max_bytes, struct maps_listing *ret)
{
	uint64_t start_ns = clock_monotonic_ns();
	struct maps_job *job = malloc(sizeof(*job));
	int err = -ENOMEM;

	if (job) {
		*job = (struct maps_job){ .pid = pid, .tid = tid, .max_bytes = max_bytes };
		err = target_io_run(
			io, &(struct target_job){ .pid = pid, .run = run_job, .abandon = free_job, .data = job });
	}
	*ret = err ? (struct maps_listing){ .start_ns = start_ns, .end_ns = clock_monotonic_ns() } : job->found;
	if (err != -ETIMEDOUT)
		free(job);
	return err;
}

bool maps_process_is_gone(uint32_t pid)
{
	return kill((pid_t)pid, 0) && errno == ESRCH;
}
