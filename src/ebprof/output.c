#include "ebprof/output.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

#define NEW_FILE_MODE 0666

const char *output_path(const struct invocation *invocation)
{
	const char *path = invocation_value(invocation, "output");
	return path && strcmp(path, "-") != 0 ? path : NULL;
}

bool output_is(const struct invocation *invocation, const char *suffix)
{
	const char *path = output_path(invocation);
	return path && strlen(path) >= strlen(suffix) && strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

int output_refuse_suffix(const struct invocation *invocation, const char *suffixes)
{
	log_error("-o %s: the name picks the format, and for %s it must end in %s", output_path(invocation),
		  invocation->command->name, suffixes);
	return STATUS_WRONG_CALL;
}

bool output_is_text(const struct invocation *invocation)
{
	const char *path = output_path(invocation);
	return !path || output_is(invocation, ".txt") || !strchr(text_base_name(path), '.');
}

void output_release_cleanup(struct output *output)
{
	if (output->stream && output->stream != stdout)
		fclose(output->stream);
	if (output->temporary_path)
		unlink(output->temporary_path);
	free(output->temporary_path);
	free(output->final_path);
}

static bool leads_to(const char *path, const struct stat *file)
{
	struct stat status;
	return stat(path, &status) == 0 && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

static bool is_an_argument(const struct invocation *invocation, const struct stat *file)
{
	ARRAY_FOREACH(argument, invocation->arguments)
		if (leads_to(*argument, file))
			return true;
	ARRAY_FOREACH(given, invocation->options)
		if (given->option->value && text_starts_with(given->option->value, "INPUT") &&
		    leads_to(given->value, file))
			return true;
	return false;
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);
	umask(mask);
	return NEW_FILE_MODE & ~mask;
}

static int open_temporary(struct output *output, const struct stat *existing)
{
	char *pattern = NULL;

	/* A symbolic link keeps pointing to the file. */
	output->final_path = existing ? realpath(output->name, NULL) : strdup(output->name);
	if (!output->final_path || (existing && access(output->final_path, W_OK)))
		return -errno;
	int folder_length = (int)(text_base_name(output->final_path) - output->final_path);
	if (asprintf(&pattern, "%.*s.ebprof-XXXXXX", folder_length, output->final_path) < 0)
		return -ENOMEM;

	CLEANUP(free) char *path = pattern;
	CLEANUP(close) int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	output->temporary_path = TAKE(path);
	/* Some file systems have no modes; the file is then as private as they make it. */
	fchmod(fd, existing ? existing->st_mode & ACCESSPERMS : new_file_mode());
	output->stream = fdopen(fd, "w");
	if (!output->stream)
		return -errno;
	fd = -1;
	return 0;
}

int output_open(struct output *output, const struct invocation *invocation)
{
	const char *path = output_path(invocation);
	struct stat status;
	int err = 0;

	output->name = path ? path : "standard output";
	if (!path || strcmp(path, "/dev/stdout") == 0) {
		output->stream = stdout;
		return 0;
	}

	bool exists = stat(path, &status) == 0;
	if (exists && !S_ISREG(status.st_mode)) {
		output->stream = fopen(path, "we");
		err = output->stream ? 0 : -errno;
	} else if (exists && is_an_argument(invocation, &status)) {
		log_error("-o %s would replace an input; give another name", path);
		return -EEXIST;
	} else {
		err = open_temporary(output, exists ? &status : NULL);
	}
	if (err)
		log_error("cannot write %s: %s", path, strerror(-err));
	return err;
}

int output_finish(struct output *output, int err)
{
	if (!err && (fflush(output->stream) || ferror(output->stream)))
		err = errno ? -errno : -EIO;
	if (!err && output->stream != stdout && fclose(TAKE(output->stream)))
		err = -errno;
	if (!err && output->temporary_path && rename(output->temporary_path, output->final_path))
		err = -errno;
	if (err) {
		log_error("cannot write %s: %s", output->name,
			  err == -EOVERFLOW ? "a weight is too large for this format" : strerror(-err));
		return STATUS_FAILED;
	}
	free(TAKE(output->temporary_path));
	return STATUS_DONE;
}
