#include "target/maps.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/text.h"

#define DELETED " (deleted)"
#define HEXADECIMAL 16

char *maps_tidy_path(const char *name, uint64_t inode)
{
	static const char *const shared_memory[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV" };

	if (!inode || name[0] != '/')
		return strdup(!inode && strcmp(name, "[vdso]") == 0 ? name : "");
	for (size_t i = 0; i < LENGTH(shared_memory); i++)
		if (text_starts_with(name, shared_memory[i]))
			return strdup("");
	return strndup(name, strlen(name) - (text_ends_with(name, DELETED) ? strlen(DELETED) : 0));
}

/* "start-end rwxp offset major:minor inode   path". Returns the path, or NULL if the line is not executable code. */
static const char *parse_line(char *line, struct mapping *mapping)
{
	char *at = line;

	line[strcspn(line, "\n")] = '\0';
	mapping->start = strtoull(at, &at, HEXADECIMAL);
	if (*at++ != '-')
		return NULL;
	mapping->end = strtoull(at, &at, HEXADECIMAL);
	if (strnlen(at, sizeof(" rwxp")) < sizeof(" rwxp") || at[sizeof(" rw") - 1] != 'x')
		return NULL;
	mapping->offset = strtoull(at + sizeof(" rwxp"), &at, HEXADECIMAL);
	unsigned major = strtoul(at, &at, HEXADECIMAL);
	if (*at++ != ':')
		return NULL;
	mapping->file.device = makedev(major, strtoul(at, &at, HEXADECIMAL));
	mapping->file.inode = strtoull(at, &at, 10);
	return at + strspn(at, " ");
}

int maps_read_blocking(uint32_t tid, mapping_list *ret)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", tid);
	CLEANUP(fclose) FILE *file = fopen(path, "re");
	if (!file)
		return -errno;

	CLEANUP(free) char *line = NULL;
	mapping_list found = { 0 };
	int err = 0;
	for (size_t size = 0; !err && getline(&line, &size, file) > 0;) {
		struct mapping mapping = { .until_ns = FOREVER, .seen_ns = clock_monotonic_ns() };
		const char *name = parse_line(line, &mapping);
		if (!name)
			continue;
		mapping.path = maps_tidy_path(name, mapping.file.inode);
		err = mapping.path ? ARRAY_PUSH(found, mapping) : -ENOMEM;
		if (err)
			free(mapping.path);
	}
	/* getline() sets no error flag when it runs out of memory. */
	if (err || !feof(file) || !found.count) {
		mappings_release(&found);
		return err ? err : -ESRCH;
	}
	*ret = found;
	return 0;
}

struct maps_job {
	uint32_t pid;
	uint32_t tid;
	mapping_list found;
};

/* The PID is tried first, as a thread's number may be another's by now. */
static int run_job(void *data)
{
	struct maps_job *job = data;
	int err = maps_read_blocking(job->pid, &job->found);

	return err == -ESRCH && job->tid != job->pid ? maps_read_blocking(job->tid, &job->found) : err;
}

static void free_job(void *data)
{
	mappings_release(&((struct maps_job *)data)->found);
	free(data);
}

int maps_read(struct target_io *io, uint32_t pid, uint32_t tid, mapping_list *ret)
{
	struct maps_job *job = calloc(1, sizeof(*job));
	if (!job)
		return -ENOMEM;

	job->pid = pid;
	job->tid = tid;
	int err =
		target_io_run(io, &(struct target_job){ .pid = pid, .run = run_job, .abandon = free_job, .data = job });
	if (err == -ETIMEDOUT)
		return err;
	if (!err)
		*ret = TAKE_OR(job->found, (mapping_list){ 0 });
	free_job(job);
	return err;
}
