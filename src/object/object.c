#include <string.h>

#include "base/clock.h"
#include "base/proc.h"
#include "object/handle.h"

#define DEFAULT_DEADLINE_NS NS_PER_SECOND
#define UNHURRIED_DEADLINE_NS (60 * NS_PER_SECOND)
#define DEFAULT_RULE_BYTES (8 * MIB)
#define MAX_SPLIT_FILES_AT_ONCE 1024

static _Thread_local bool has_missed;

int objects_new(const struct objects_options *options, struct problem *problem, struct objects **ret)
{
	CLEANUP(objects_free) struct objects *objects = calloc(1, sizeof(*objects));
	if (!objects)
		return problem_set(problem, -ENOMEM, "out of memory");

	objects->options = *options;
	if (!options->rule_bytes)
		objects->options.rule_bytes = DEFAULT_RULE_BYTES;
	if (!options->deadline_ns)
		objects->options.deadline_ns = options->unhurried ? UNHURRIED_DEADLINE_NS : DEFAULT_DEADLINE_NS;
	if (!options->keeper && keeper_new(&objects->own_keeper))
		return problem_set(problem, -ENOMEM, "out of memory");

	struct wire_start start = {
		.max_bytes = options->parser_bytes,
		.dwarf_bytes = options->dwarf_bytes ? options->dwarf_bytes : NAMES_DEFAULT_BUDGET_BYTES,
		.lines = options->lines,
		.paced = !options->unhurried,
	};
	struct channel_settings settings = { options->keeper ?: objects->own_keeper, options->turn, start,
					     objects->options.deadline_ns };
	int err = parsers_init(&objects->parsers, &settings, options->max_parsers ?: MAX_PARSERS);
	if (err)
		return problem_set(
			problem, err,
			"cannot start the helper that reads ELF files: %s; it needs /proc, and room for two more "
			"processes",
			strerror(-err));

	*ret = TAKE(objects);
	return 0;
}

void objects_free(struct objects *objects)
{
	if (!objects)
		return;
	parsers_stop(&objects->parsers);
	keeper_free(objects->own_keeper);
	places_release(&objects->places);
	free(objects);
}

void objects_shed(struct objects *objects)
{
	rule_cache_evict(objects, 0);
	name_cache_clear_all(objects);
	parsers_stop(&objects->parsers);
}

void objects_tidy(struct objects *objects)
{
	parsers_tidy(&objects->parsers);
}

void objects_freeze(struct objects *objects, bool is_frozen)
{
	objects->is_frozen = is_frozen;
}

bool objects_take_miss(void)
{
	return TAKE_OR(has_missed, false);
}

struct objects_usage objects_usage(struct objects *objects)
{
	struct objects_usage usage = {
		.helper_rss_bytes = proc_resident_bytes(keeper_pid(objects->parsers.settings.keeper)),
		.cache_bytes = objects->cache_bytes,
	};

	for (size_t i = 0; i < objects->parsers.count; i++) {
		struct channel *channel = &objects->parsers.slots[i].channel;
		usage.helper_cpu_ns += channel_cpu_ns(channel);
		usage.helper_rss_bytes += proc_resident_bytes(channel->parser);
		usage.requests += channel->request_count;
		usage.restarts += MAX(channel->generation, 1) - 1;
	}
	return usage;
}

static void release_fd(const struct objects *objects, int fd)
{
	if (fd >= 0 && objects->options.close_fd)
		objects->options.close_fd(fd, objects->options.context);
	else if (fd >= 0)
		close(fd);
}

static void release_fds(struct object *object)
{
	release_fd(object->objects, TAKE_FD(object->fd));
	for (size_t role = 0; role < NAMES_ROLE_COUNT; role++)
		release_fd(object->objects, TAKE_FD(object->debug_fds[role]));
}

int object_fail(struct object *object, int err)
{
	object->failure = err == -ETIMEDOUT ? -ETIMEDOUT : -EIO;
	log_debug("%s: given up, as reading it %s", object->name, err == -ETIMEDOUT ? "hung" : "failed");
	release_fds(object);
	return object->failure;
}

static int take_outline(struct object *object, struct reader *reply)
{
	struct outline outline;
	struct object_facts *facts = &outline.facts;

	if (!wire_take(reply, &outline, sizeof(outline)) || outline.segment_count > OUTLINE_MAX_SEGMENTS)
		return -EPROTO;
	facts->build_id[sizeof(facts->build_id) - 1] = facts->soname[sizeof(facts->soname) - 1] = '\0';

	/* The file has been written to since a parser first read it. */
	if (object->has_outline && !outline_equal(&outline, &object->outline))
		return -ESTALE;
	object->outline = outline;
	object->has_outline = true;
	return 0;
}

static int open_in_parser(struct object *object, struct channel *channel)
{
	struct call opening = { .request = { WIRE_OPEN, object->seat.id, object->without_dwarf },
				.bytes = &object->member_offset,
				.size = sizeof(object->member_offset),
				.fd = &object->fd };

	int err = channel_call(channel, &opening);
	if (!err)
		err = opening.status ? MIN(opening.status, -1) : take_outline(object, &opening.reply);

	for (size_t role = 0; role < NAMES_ROLE_COUNT && !err; role++) {
		struct call attaching = { .request = { WIRE_ATTACH, object->seat.id, role },
					  .fd = &object->debug_fds[role] };
		if (object->debug_fds[role] >= 0)
			err = channel_call(channel, &attaching);
	}
	if (!err)
		object->seat.generation = channel->generation;
	return err;
}

static int ask_on(struct object *object, struct channel *channel, struct call *call)
{
	/* It may have failed for another thread while this one waited. */
	if (object->failure)
		return object->failure;
	if (channel_start(channel))
		return -ECHILD;

	int err = parsers_is_open(&object->objects->parsers, &object->seat) ? 0 : open_in_parser(object, channel);
	if (err || !call)
		return err;

	err = channel_call(channel, call);
	/* The parser has closed the file, to make room for others. */
	if (!err && call->status == -EBADF)
		err = open_in_parser(object, channel) ?: channel_call(channel, call);
	return err;
}

static int ask_once(struct object *object, struct call *call)
{
	struct channel *channel = parsers_take(&object->objects->parsers, &object->seat);
	if (!channel)
		return -ECHILD;

	int err = ask_on(object, channel, call);
	parsers_give_back(&object->objects->parsers, &object->seat);
	return err;
}

/* A parser may have been killed, or filled up by other files, so a file is blamed only for ending a fresh one. */
static int ask_twice(struct object *object, struct call *call)
{
	if (call)
		call->request.object = object->seat.id;
	int err = ask_once(object, call);
	return err == -EPIPE ? ask_once(object, call) : err;
}

static bool is_fault_of_file(int err)
{
	return err && err != -ENOMEM && err != -ECHILD && err != -E2BIG;
}

int object_ask(struct object *object, struct call *call)
{
	if (object->failure)
		return object->failure;
	if (object->objects->is_frozen) {
		has_missed = true;
		return -EWOULDBLOCK;
	}

	int err = ask_twice(object, call);

	/* The fault may lie in DWARF or in a debug file, and symbols and rules are worth having without them. */
	bool may_be_dwarf =
		err == -EPIPE || call->request.type == WIRE_LOOKUP || object->debug_fds[NAMES_ROLE_DEBUG] >= 0;
	if (is_fault_of_file(err) && may_be_dwarf && !object->without_dwarf) {
		object->without_dwarf = true;
		for (size_t role = 0; role < NAMES_ROLE_COUNT; role++)
			release_fd(object->objects, TAKE_FD(object->debug_fds[role]));
		object->notes |= NAMES_NOTE_DWARF_UNREADABLE;
		err = ask_twice(object, call);
	}
	if (is_fault_of_file(err))
		return object_fail(object, err);
	return err ? err : call->status;
}

int object_open_member(struct objects *objects, int fd, uint64_t offset, const char *name, struct object **ret)
{
	CLEANUP(object_free) struct object *object = calloc(1, sizeof(*object));
	if (!object) {
		release_fd(objects, fd);
		return -ENOMEM;
	}

	*object = (struct object){ .objects = objects,
				   .seat.id = ++objects->last_id,
				   .name = strdup(name),
				   .fd = fd,
				   .member_offset = offset,
				   .names.by_offset = TABLE_OF(uint64_t, uint32_t) };
	for (size_t role = 0; role < NAMES_ROLE_COUNT; role++)
		object->debug_fds[role] = -1;
	rule_cache_init(object);
	if (!object->name)
		return -ENOMEM;

	int err = ask_twice(object, NULL);
	if (err)
		return err != -ENOEXEC && err != -EISDIR && is_fault_of_file(err) ? object_fail(object, err) : err;

	*ret = TAKE(object);
	return 0;
}

int object_open(struct objects *objects, int fd, const char *name, struct object **ret)
{
	return object_open_member(objects, fd, 0, name, ret);
}

void object_free(struct object *object)
{
	if (!object)
		return;

	parsers_leave(&object->objects->parsers, &object->seat);
	rule_cache_release(object);
	name_cache_clear(object);
	release_fds(object);
	free(object->name);
	free(object);
}

const char *object_name(const struct object *object)
{
	return object->name;
}

int object_failure(const struct object *object)
{
	return object->failure;
}

unsigned object_notes(const struct object *object)
{
	return object->notes;
}

const struct object_facts *object_facts(const struct object *object)
{
	return &object->outline.facts;
}

bool object_address_of(const struct object *object, uint64_t offset, uint64_t *ret_address)
{
	return outline_address_of(&object->outline, offset, ret_address);
}

bool object_offset_of(const struct object *object, uint64_t address, uint64_t *ret_offset)
{
	return outline_offset_of(&object->outline, address, ret_offset);
}

/* A mapping is whole pages, which lld and mold let the segments before and after share. */
bool object_load_bias(const struct object *object, uint64_t offset, uint64_t start, uint64_t end, uint64_t *ret_bias)
{
	uint64_t most_bytes = 0;

	for (size_t i = 0; i < object->outline.segment_count; i++) {
		const struct segment *segment = &object->outline.segments[i];
		uint64_t from = MAX(offset, segment->offset),
			 to = MIN(offset + (end - start), segment->offset + segment->size);
		if (!segment->executable || to <= from || to - from <= most_bytes)
			continue;
		most_bytes = to - from;
		*ret_bias = start - offset + segment->offset - segment->address;
	}
	return most_bytes;
}

/* Returns the descriptor of the file that the helper took, or -ENOENT. */
static int attach_candidate(struct object *object, unsigned role, const char *path, const struct debug_opener *opener)
{
	size_t directory_count = path[0] == '/' ? 1 : opener->directory_count;

	for (size_t directory = 0; directory < directory_count; directory++) {
		int fd = opener->open(path, directory, opener->context);
		if (fd < 0)
			continue;

		struct call call = { .request = { .type = WIRE_ATTACH, .argument = role }, .fd = &fd };
		if (!ask_twice(object, &call) && !call.status)
			return fd;
		release_fd(object->objects, fd);
	}
	return -ENOENT;
}

/* Returns how many candidates there were. *ret_fd is negative if none was taken. */
static int attach_role(struct object *object, unsigned role, const char *path, const struct debug_opener *opener,
		       int *ret_fd)
{
	struct call call = { .request = { .type = WIRE_CANDIDATES, .argument = role },
			     .bytes = path,
			     .size = strlen(path) + 1 };
	struct names_candidates candidates = { 0 };

	int err = object_ask(object, &call);
	if (err < 0)
		return err;
	for (const char *text; candidates.count < NAMES_MAX_CANDIDATES && (text = reader_string(&call.reply));)
		snprintf(candidates.paths[candidates.count++], NAMES_MAX_TEXT, "%s", text);

	int fd = -1;
	for (size_t i = 0; i < candidates.count && fd < 0; i++)
		fd = attach_candidate(object, role, candidates.paths[i], opener);
	*ret_fd = MAX(fd, -1);
	return (int)candidates.count;
}

int object_attach_debug(struct object *object, const char *path, const struct debug_opener *opener)
{
	int result = 0;

	name_cache_clear(object);
	for (enum names_role role = 0; role < NAMES_ROLE_COUNT && result >= 0; role++)
		result = attach_role(object, role, path, opener, &object->debug_fds[role]);
	return MIN(result, 0);
}

/* The descriptors are not kept, as there may be thousands. A new parser asks for the files again. */
bool object_attach_split(struct object *object, const char *path, const struct debug_opener *opener)
{
	if (!(object->notes & NAMES_NOTE_WANTS_SPLIT_FILE))
		return false;

	object->notes &= ~NAMES_NOTE_WANTS_SPLIT_FILE;
	for (int i = 0, fd; i < MAX_SPLIT_FILES_AT_ONCE && attach_role(object, WIRE_ROLE_SPLIT, path, opener, &fd) > 0;
	     i++)
		release_fd(object->objects, fd);
	return true;
}
