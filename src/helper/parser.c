#include "helper/parser.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "base/log.h"
#include "base/table.h"
#include "helper/answer.h"
#include "helper/elf/sections.h"
#include "helper/sandbox.h"

/* Beside the DWARF, for symbol tables. */
#define HEAP_ALLOWANCE_BYTES (512 * MIB)

/* Pages of files count as resident while they are mapped, although the page cache holds them anyway. */
#define MAX_MAPPED_BYTES (4 * MIB)
#define RULES_BETWEEN_CHECKS 8

struct parser {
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

static void drop_pages(struct parser *parser)
{
	if (read_memory(parser->statm_fd).file_bytes < parser->settled_file_bytes + MAX_MAPPED_BYTES)
		return;
	TABLE_FOREACH(struct open_file *, file, &parser->files)
		sections_drop_pages((*file)->elf);
	parser->settled_file_bytes = read_memory(parser->statm_fd).file_bytes;
}

static int open_file(struct parser *parser, const struct question *question)
{
	CLEANUP(open_file_free) struct open_file *file = NULL;
	struct names_options options = parser->options;

	if (question->request.argument)
		options.budget = NULL;
	int err = question->fd < 0 ? -EMFILE : open_file_new(question->fd, &options, &file);
	if (err)
		return err;
	struct open_file **slot = table_insert(&parser->files, &question->request.object, NULL);
	if (!slot)
		return -ENOMEM;

	wire_put(&parser->reply, &file->image.outline, sizeof(file->image.outline));
	open_file_free(*slot);
	*slot = TAKE(file);
	return 0;
}

static int dispatch(struct parser *parser, struct question *question)
{
	if (question->request.type == WIRE_OPEN)
		return open_file(parser, question);
	if (question->request.type == WIRE_RESIDENT) {
		malloc_trim(0);
		uint64_t bytes = read_memory(parser->statm_fd).resident_bytes + parser->keeper_bytes;
		wire_put(&parser->reply, &bytes, sizeof(bytes));
		return 0;
	}

	struct open_file **file = table_find(&parser->files, &question->request.object);
	if (!file)
		return -EBADF;
	if (question->request.type != WIRE_CLOSE)
		return answer(*file, question, &parser->reply);
	open_file_free(*file);
	table_remove(&parser->files, &question->request.object);
	return 0;
}

static bool serve_one(struct parser *parser, int socket)
{
	struct question question = { .fd = -1 };
	struct wire_reply head = { 0 };

	ssize_t size = wire_receive(socket, parser->request.bytes, sizeof(parser->request.bytes), &question.fd);
	question.bytes = reader_of(parser->request.bytes, MAX(size, 0));
	if (!wire_take(&question.bytes, &question.request, sizeof(question.request)))
		return false;

	wire_rewind(&parser->reply, sizeof(head));
	head.status = dispatch(parser, &question);
	memcpy(parser->reply.bytes, &head, sizeof(head));

	/* Both before the reply, so that a hang is blamed on the right file. */
	close_cleanup(&question.fd);
	if (question.request.type != WIRE_BLOCK || ++parser->rule_requests % RULES_BETWEEN_CHECKS == 0)
		drop_pages(parser);
	return !wire_send(socket, parser->reply.bytes, parser->reply.size, -1);
}

void parser_serve(int socket, const struct wire_start *start)
{
	CLEANUP(free) struct parser *parser = calloc(1, sizeof(*parser));
	if (!parser)
		return;

	parser->files = TABLE_OF(uint64_t, struct open_file *);
	parser->budget = (struct names_budget){ .max_bytes = start->dwarf_bytes, .paced = start->paced };
	parser->options =
		(struct names_options){ .budget = &parser->budget, .lines = start->lines, .file_backed = true };
	parser->statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	parser->keeper_bytes = read_keeper_bytes();
	elf_version(EV_CURRENT);

	int err = sandbox_seal(start->dwarf_bytes + HEAP_ALLOWANCE_BYTES);
	if (err)
		log_warning("the helper that reads ELF files runs without a system call filter: seccomp: %s",
			    strerror(-err));
#ifndef __SANITIZE_ADDRESS__
	/* If this process hangs for good, it must not keep whoever reads our messages waiting. */
	close(STDERR_FILENO);
#endif
	while (serve_one(parser, socket))
		continue;
}
