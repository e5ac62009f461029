#include "helper/parser.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "helper/answer.h"
#include "helper/heap.h"
#include "helper/sandbox.h"

/* With no budget, the heap may have this much beside the DWARF. */
#define HEAP_ALLOWANCE_BYTES (512 * MIB)
/* The pages of files get a quarter of the budget, up to this. */
#define MAX_PAGE_BYTES (16 * MIB)
/* Measuring the heap takes longer than most requests do. */
#define REQUESTS_BETWEEN_CHECKS 32
#define AMPLE_ROOM_BYTES (128 * MIB)
#define DIGEST_SLICE_NS (20 * NS_PER_MS)

struct parser {
	struct table files; /* the owner's number -> struct open_file * */
	struct names_budget budget;
	struct names_options options;
	size_t max_heap_bytes;
	bool has_ample_room;
	uint64_t request_count;
	struct wire_buffer request;
	struct wire_buffer reply;
};

/* Closes the file that was used longest ago, but never the one of this request. The owner opens it again if need be. */
static bool close_oldest(struct parser *parser)
{
	struct open_file **oldest = NULL;

	TABLE_FOREACH(struct open_file *, file, &parser->files)
		if (!oldest || (*file)->last_request < (*oldest)->last_request)
			oldest = file;
	if (!oldest || (*oldest)->last_request == parser->request_count)
		return false;

	uint64_t number = *(const uint64_t *)table_key(&parser->files, oldest);
	open_file_free(*oldest);
	return table_remove(&parser->files, &number);
}

/* Returns whether any file was closed. */
static bool shrink_to(struct parser *parser, size_t heap_bytes)
{
	bool has_closed = false;

	while (heap_used_bytes() > heap_bytes && close_oldest(parser))
		has_closed = true;
	return has_closed;
}

static int open_file(struct parser *parser, const struct question *question)
{
	CLEANUP(open_file_free) struct open_file *file = NULL;
	struct names_options options = parser->options;
	struct reader bytes = question->bytes;
	uint64_t member_offset = reader_unsigned(&bytes, sizeof(member_offset));

	if (question->request.argument)
		options.budget = NULL;
	int err = question->fd < 0 ? -EMFILE : open_file_new(question->fd, member_offset, &options, &file);
	if (err)
		return err;
	struct open_file **slot = table_insert(&parser->files, &question->request.object, NULL);
	if (!slot)
		return -ENOMEM;

	wire_put(&parser->reply, &file->image.outline, sizeof(file->image.outline));
	open_file_free(*slot);
	file->last_request = parser->request_count;
	*slot = TAKE(file);
	return 0;
}

/* Returns whether the round has to go on. A digest is not worth its time for a file that is soon closed again. */
static bool digest_lasting_files(struct parser *parser)
{
	uint64_t until_ns = clock_monotonic_ns() + DIGEST_SLICE_NS;

	TABLE_FOREACH(struct open_file *, file, &parser->files)
		if ((*file)->is_lasting && !names_digest((*file)->names, until_ns))
			return true;
	TABLE_FOREACH(struct open_file *, file, &parser->files)
		(*file)->is_lasting = true;
	return false;
}

static int dispatch(struct parser *parser, struct question *question)
{
	if (question->request.type == WIRE_OPEN)
		return open_file(parser, question);
	if (question->request.type == WIRE_DIGEST)
		return digest_lasting_files(parser);
	if (question->request.type == WIRE_TRIM) {
		malloc_trim(0);
		file_map_drop_pages();
		return 0;
	}

	struct open_file **file = table_find(&parser->files, &question->request.object);
	if (!file)
		return -EBADF;
	(*file)->last_request = parser->request_count;
	if (question->request.type != WIRE_CLOSE)
		return answer(*file, question, &parser->reply);
	open_file_free(*file);
	table_remove(&parser->files, &question->request.object);
	return 0;
}

/* A request that runs out of memory is tried again, for as long as closing other files gives it more. */
static int dispatch_within_budget(struct parser *parser, const struct question *question)
{
	int status;

	parser->request_count++;
	do {
		struct question attempt = *question;
		wire_rewind(&parser->reply, sizeof(struct wire_reply));
		status = dispatch(parser, &attempt);
	} while (status == -ENOMEM && shrink_to(parser, heap_used_bytes() / 2));

	/* libdw ends the process when an allocation fails, so a quarter of the heap is kept free. */
	bool may_skip = question->request.type == WIRE_BLOCK || parser->has_ample_room;
	if (may_skip && parser->request_count % REQUESTS_BETWEEN_CHECKS)
		return status;

	size_t aim_bytes = parser->max_heap_bytes - parser->max_heap_bytes / 4, used_bytes = heap_used_bytes();
	parser->has_ample_room = used_bytes + AMPLE_ROOM_BYTES < aim_bytes;
	if (used_bytes > aim_bytes)
		shrink_to(parser, aim_bytes);
	return status;
}

static bool serve_one(struct parser *parser, int socket)
{
	struct question question = { .fd = -1 };
	struct wire_reply head = { 0 };

	ssize_t size = wire_receive(socket, parser->request.bytes, sizeof(parser->request.bytes), &question.fd);
	question.bytes = reader_of(parser->request.bytes, MAX(size, 0));
	if (!wire_take(&question.bytes, &question.request, sizeof(question.request)))
		return false;

	head.status = dispatch_within_budget(parser, &question);
	memcpy(parser->reply.bytes, &head, sizeof(head));

	/* Before the reply, so that a hang is blamed on the right file. */
	close_cleanup(&question.fd);
	return !wire_send(socket, parser->reply.bytes, parser->reply.size, -1);
}

static int keep_to_budget(struct parser *parser, const struct wire_start *start)
{
	size_t page_bytes = start->max_bytes ? MIN(start->max_bytes / 4, MAX_PAGE_BYTES) : MAX_PAGE_BYTES;
	size_t heap_bytes =
		start->max_bytes ? start->max_bytes - page_bytes : start->dwarf_bytes + HEAP_ALLOWANCE_BYTES;

	parser->max_heap_bytes = heap_bytes;
	parser->budget.max_bytes = start->max_bytes ? MIN(start->dwarf_bytes, heap_bytes / 2) : start->dwarf_bytes;
	parser->options.max_table_bytes = heap_bytes - heap_bytes / 3;
	return file_map_limit(page_bytes);
}

void parser_serve(int socket, const struct wire_start *start)
{
	CLEANUP(free) struct parser *parser = calloc(1, sizeof(*parser));
	if (!parser)
		return;

	parser->files = TABLE_OF(uint64_t, struct open_file *);
	parser->budget = (struct names_budget){ .paced = start->paced };
	parser->options = (struct names_options){ .budget = &parser->budget, .lines = start->lines };
	elf_version(EV_CURRENT);

	int err = keep_to_budget(parser, start) ?: sandbox_seal(parser->max_heap_bytes);
	if (err) {
		log_error(
			"the helper that reads ELF files cannot confine itself, so it reads none: %s; allow seccomp filters",
			strerror(-err));
		return;
	}
#ifndef __SANITIZE_ADDRESS__
	/* If this process hangs for good, it must not keep whoever reads our messages waiting. */
	close(STDERR_FILENO);
#endif
	while (serve_one(parser, socket))
		continue;
}
