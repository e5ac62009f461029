#include "object/worker.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "base/table.h"
#include "object/answer.h"
#include "object/sandbox.h"
#include "object/sections.h"

/* Beside the DWARF, for symbol tables. */
#define HEAP_ALLOWANCE_BYTES (512 * MIB)

/* Pages of files count as resident while they are mapped, although the page cache holds them anyway. */
#define MAX_MAPPED_BYTES (4 * MIB)
#define RULES_BETWEEN_CHECKS 8

struct worker {
	struct table files; /* the owner's number -> struct open_file * */
	struct names_budget budget;
	struct names_options options;
	int statm_fd;
	size_t keeper_bytes;
	size_t settled_file_bytes;
	unsigned rule_requests;
	struct wire_buffer request;
	struct wire_buffer reply;
};

struct memory {
	size_t resident_bytes;
	size_t file_bytes;
};

static struct memory read_memory(int statm_fd)
{
	char text[128] = "", *next = text;
	size_t page_bytes = getpagesize(), fields[3];

	if (pread(statm_fd, text, sizeof(text) - 1, 0) < 0)
		return (struct memory){ 0 };
	for (size_t i = 0; i < LENGTH(fields); i++)
		fields[i] = strtoul(next, &next, 10);
	return (struct memory){ fields[1] * page_bytes, fields[2] * page_bytes };
}

static size_t read_keeper_bytes(void)
{
	char path[sizeof("/proc/4294967295/statm")];

	snprintf(path, sizeof(path), "/proc/%d/statm", getppid());
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	return read_memory(fd).resident_bytes;
}

static void drop_pages(struct worker *worker)
{
	if (read_memory(worker->statm_fd).file_bytes < worker->settled_file_bytes + MAX_MAPPED_BYTES)
		return;
	TABLE_FOREACH(struct open_file *, file, &worker->files)
		sections_drop_pages((*file)->elf);
	worker->settled_file_bytes = read_memory(worker->statm_fd).file_bytes;
}

static int open_file(struct worker *worker, const struct question *question)
{
	CLEANUP(open_file_free) struct open_file *file = NULL;
	struct names_options options = worker->options;

	if (question->request.argument)
		options.budget = NULL;
	int err = question->fd < 0 ? -EMFILE : open_file_new(question->fd, &options, &file);
	if (err)
		return err;
	struct open_file **slot = table_insert(&worker->files, &question->request.object, NULL);
	if (!slot)
		return -ENOMEM;

	wire_put(&worker->reply, &file->image.outline, sizeof(file->image.outline));
	open_file_free(*slot);
	*slot = TAKE(file);
	return 0;
}

static int dispatch(struct worker *worker, struct question *question)
{
	if (question->request.type == WIRE_OPEN)
		return open_file(worker, question);
	if (question->request.type == WIRE_RESIDENT) {
		malloc_trim(0);
		uint64_t bytes = read_memory(worker->statm_fd).resident_bytes + worker->keeper_bytes;
		wire_put(&worker->reply, &bytes, sizeof(bytes));
		return 0;
	}

	struct open_file **file = table_find(&worker->files, &question->request.object);
	if (!file)
		return -EBADF;
	if (question->request.type != WIRE_CLOSE)
		return answer(*file, question, &worker->reply);
	open_file_free(*file);
	table_remove(&worker->files, &question->request.object);
	return 0;
}

static bool serve_one(struct worker *worker, int socket)
{
	struct question question = { .fd = -1 };
	struct wire_reply head = { 0 };

	ssize_t size = wire_receive(socket, worker->request.bytes, sizeof(worker->request.bytes), &question.fd);
	question.bytes = reader_of(worker->request.bytes, MAX(size, 0));
	if (!wire_take(&question.bytes, &question.request, sizeof(question.request)))
		return false;

	wire_rewind(&worker->reply, sizeof(head));
	head.status = dispatch(worker, &question);
	memcpy(worker->reply.bytes, &head, sizeof(head));

	/* Both before the reply, so that a hang is blamed on the right file. */
	close_cleanup(&question.fd);
	if (question.request.type != WIRE_BLOCK || ++worker->rule_requests % RULES_BETWEEN_CHECKS == 0)
		drop_pages(worker);
	return !wire_send(socket, worker->reply.bytes, worker->reply.size, -1);
}

void worker_serve(int socket, const struct wire_start *start)
{
	CLEANUP(free) struct worker *worker = calloc(1, sizeof(*worker));
	if (!worker)
		return;

	worker->files = TABLE_OF(uint64_t, struct open_file *);
	worker->budget = (struct names_budget){ .max_bytes = start->dwarf_bytes, .paced = start->paced };
	worker->options =
		(struct names_options){ .budget = &worker->budget, .lines = start->lines, .file_backed = true };
	worker->statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	worker->keeper_bytes = read_keeper_bytes();
	elf_version(EV_CURRENT);

	int err = sandbox_seal(start->dwarf_bytes + HEAP_ALLOWANCE_BYTES);
	if (err)
		log_warning("the helper that reads ELF files runs without a system call filter: seccomp: %s",
			    strerror(-err));
#ifndef __SANITIZE_ADDRESS__
	/* If this process hangs for good, it must not keep whoever reads our messages waiting. */
	close(STDERR_FILENO);
#endif
	while (serve_one(worker, socket))
		continue;
}
