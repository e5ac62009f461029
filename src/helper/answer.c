#include "helper/answer.h"

#include "base/clock.h"
#include "helper/elf/archive.h"
#include "helper/elf/go.h"
#include "helper/flow/flow.h"
#include "helper/rules/start.h"

/* A lookup answers with what it has by then, so that a long one is not taken for a runaway. */
#define LOOKUP_SLICE_NS (100 * NS_PER_MS)

static int open_image(struct open_file *file, uint64_t member_offset)
{
	struct reader contents = reader_of(file->map.bytes, file->map.size);

	if (archive_is_zip(contents) && !member_offset)
		return -EISDIR;
	if (archive_is_zip(contents))
		contents = archive_find_member(contents, member_offset);

	errno = 0;
	file->elf = elf_memory((char *)contents.bytes, contents.size);
	if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
		return errno == ENOMEM ? -ENOMEM : -ENOEXEC;

	int err = image_init(&file->image, file->elf);
	if (!err)
		image_place_in_archive(&file->image, (const char *)contents.bytes - file->map.bytes);
	return err;
}

int open_file_new(int fd, uint64_t member_offset, const struct names_options *options, struct open_file **ret)
{
	CLEANUP(open_file_free) struct open_file *file = calloc(1, sizeof(*file));
	if (!file)
		return -ENOMEM;

	int err = file_map_open(fd, &file->map) ?: open_image(file, member_offset) ?: names_open(file->elf, options, &file->names);
	if (err)
		return err;

	CLEANUP(go_table_free) struct go_table *go = NULL;
	file->image.outline.facts.is_go = go_table_open(file->elf, &go) != -ENOENT;

	*ret = TAKE(file);
	return 0;
}

void open_file_free(struct open_file *file)
{
	if (!file)
		return;
	rule_finder_free(file->finder);
	names_free(file->names);
	elf_end(file->elf);
	file_map_release(&file->map);
	free(file);
}

static int answer_candidates(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	struct names_candidates candidates;

	const char *path = reader_string(&question->bytes);
	if (!path)
		return -EINVAL;
	if (question->request.argument == WIRE_ROLE_SPLIT)
		names_split_candidates(file->names, path, &candidates);
	else
		names_candidates(file->names, question->request.argument, path, &candidates);
	for (size_t i = 0; i < candidates.count; i++)
		wire_put_string(reply, candidates.paths[i]);
	return 0;
}

static int answer_attach(struct open_file *file, struct question *question, UNUSED struct wire_buffer *reply)
{
	if (question->request.argument == WIRE_ROLE_SPLIT)
		return names_attach_split(file->names, question->fd);
	return names_attach(file->names, question->request.argument, question->fd);
}

static void put_place(struct wire_buffer *reply, const struct names_frames *found, size_t first_frame)
{
	struct wire_place place = { found->function_start, found->count - first_frame };

	wire_put(reply, &place, sizeof(place));
	for (const struct names_frame *frame = found->frames + first_frame; frame < found->frames + found->count;
	     frame++) {
		wire_put(reply, &(struct wire_frame){ frame->line, frame->inlined }, sizeof(struct wire_frame));
		wire_put_string(reply, frame->function);
		wire_put_string(reply, frame->file ? frame->file : "");
	}
}

static int find_place(struct open_file *file, uint64_t offset, struct names_frames *ret)
{
	struct fde_range function;
	uint64_t address;

	ret->count = ret->function_start = 0;
	if (!outline_address_of(&file->image.outline, offset, &address))
		return 0;
	int err = names_lookup(file->names, address, ret);
	if (err || (ret->count && ret->function_start) ||
	    !fde_index_at(rule_finder_fdes(file->finder), address, &function))
		return err;

	ret->function_start = ret->function_start ?: function.start;
	if (!ret->count)
		names_lookup_unsized(file->names, function.start, address, ret);
	return 0;
}

/* The status is the names' notes. */
static int answer_lookup(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	uint64_t stop_ns = clock_monotonic_ns() + LOOKUP_SLICE_NS;
	size_t empty = reply->size;
	struct names_frames found;
	uint64_t offset;

	while (wire_take(&question->bytes, &offset, sizeof(offset))) {
		int err = find_place(file, offset, &found);
		if (err)
			return err;

		size_t before = reply->size;
		put_place(reply, &found, 0);
		/* A place that fills a reply by itself loses its innermost frames. */
		for (size_t skipped = 1; reply->full && before == empty; skipped++) {
			wire_rewind(reply, before);
			put_place(reply, &found, skipped);
		}
		if (reply->full) {
			wire_rewind(reply, before);
			break;
		}
		if (clock_monotonic_ns() > stop_ns)
			break;
	}
	return (int)names_notes(file->names);
}

static int answer_symbol(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	struct object_symbol symbol = { 0 };

	const char *name = reader_string(&question->bytes);
	int err = name ? names_find_symbol(file->names, name, &symbol.address, &symbol.size) : -EINVAL;
	if (err)
		return err;
	outline_offset_of(&file->image.outline, symbol.address, &symbol.offset);
	wire_put(reply, &symbol, sizeof(symbol));
	return 0;
}

static int answer_variable(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	char name[OBJECT_MAX_VARIABLE_NAME];
	uint64_t start = 0;

	int err = names_find_variable(file->names, question->request.argument, name, sizeof(name), &start);
	if (err)
		return err;
	wire_put(reply, &start, sizeof(start));
	wire_put_string(reply, name);
	return 0;
}

static int answer_read(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	struct reader contents = image_read(&file->image, question->request.argument);
	size_t size = reader_unsigned(&question->bytes, sizeof(size));

	const void *bytes = reader_bytes(&contents, size);
	if (!bytes)
		return -EFAULT;
	wire_put(reply, bytes, size);
	return 0;
}

/* The part of a block that is in one segment of code. start and end count from the start of the block. */
struct stretch {
	uint64_t block_address;
	size_t start;
	size_t end;
};

static struct stretch find_stretch(const struct outline *outline, uint64_t block_offset)
{
	for (size_t i = 0; i < outline->segment_count; i++) {
		const struct segment *segment = &outline->segments[i];
		uint64_t start = MAX(segment->offset, block_offset);
		uint64_t end = MIN(segment->offset + segment->size, block_offset + WIRE_BLOCK_BYTES);
		if (segment->executable && start < end)
			return (struct stretch){ segment->address + block_offset - segment->offset,
						 start - block_offset, end - block_offset };
	}
	return (struct stretch){ 0 };
}

static int answer_block(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	struct stretch stretch = { 0 };
	struct rule rule;

	if (file->image.machine)
		stretch = find_stretch(&file->image.outline, question->request.argument);

	for (size_t start = stretch.start, end; start < stretch.end; start = end) {
		uint64_t address = stretch.block_address + start, end_address;
		bool listed = rule_finder_row(file->finder, address, &rule, &end_address);
		end = start + MAX(MIN(end_address - address, stretch.end - start), 1);
		if (!listed)
			continue;

		struct wire_row row = { start, end, rule_size(&rule) };
		if (sizeof(row) + row.rule_bytes > sizeof(reply->bytes) - reply->size)
			break;
		wire_put(reply, &row, sizeof(row));
		wire_put(reply, &rule, row.rule_bytes);
	}
	return 0;
}

static int answer_rule(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	bool is_return = reader_unsigned(&question->bytes, sizeof(is_return));
	struct rule rule;
	uint64_t address;

	rule_reset(&rule, RULE_NONE);
	if (outline_address_of(&file->image.outline, question->request.argument, &address))
		rule_finder_rule(file->finder, address, is_return, &rule);
	wire_put(reply, &rule, rule_size(&rule));
	return 0;
}

static int answer_is_start(struct open_file *file, struct question *question, UNUSED struct wire_buffer *reply)
{
	uint64_t address;

	return file->image.machine && outline_address_of(&file->image.outline, question->request.argument, &address) &&
	       start_is_glibc(rule_finder_fdes(file->finder), address + 1);
}

static int answer_flow(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	uint64_t entries[FLOW_MAX_ENTRIES];
	struct flow_question asked = { .entries = entries };
	struct flow_facts facts;

	if (!file->image.machine)
		return -ENOEXEC;
	while (asked.entry_count < LENGTH(entries) &&
	       wire_take(&question->bytes, &entries[asked.entry_count], sizeof(*entries)))
		asked.entry_count++;
	names_find_symbol(file->names, "memset", &asked.memset_address, NULL);

	int err = flow_follow(rule_finder_fdes(file->finder), &asked, &facts);
	if (!err)
		wire_put(reply, &facts, sizeof(facts));
	return err;
}

int answer(struct open_file *file, struct question *question, struct wire_buffer *reply)
{
	static const struct {
		int (*answer)(struct open_file *file, struct question *question, struct wire_buffer *reply);
		bool needs_finder;
	} answers[WIRE_TYPE_COUNT] = {
		[WIRE_CANDIDATES] = { answer_candidates, false },
		[WIRE_ATTACH] = { answer_attach, false },
		[WIRE_LOOKUP] = { answer_lookup, true },
		[WIRE_SYMBOL] = { answer_symbol, false },
		[WIRE_VARIABLE] = { answer_variable, false },
		[WIRE_READ] = { answer_read, false },
		[WIRE_BLOCK] = { answer_block, true },
		[WIRE_RULE] = { answer_rule, true },
		[WIRE_IS_START] = { answer_is_start, true },
		[WIRE_FLOW] = { answer_flow, true },
	};
	uint64_t type = question->request.type;

	if (type >= WIRE_TYPE_COUNT || !answers[type].answer)
		return -EINVAL;
	if (answers[type].needs_finder && !file->finder) {
		int err = rule_finder_new(&file->image, file->names, &file->finder);
		if (err)
			return err;
	}
	return answers[type].answer(file, question, reply);
}
