#include "runtime/erlang/file.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "machine/references.h"
#include "runtime/erlang/version.h"

/* A search of the file goes no further than this. Each piece begins with the end of the last. */
#define MAX_SEARCH_BYTES (16 * MIB)
#define OVERLAP_BYTES 256
#define FUNCTION_HEAD_BYTES 128
#define BANNER "Erlang/OTP "
#define PERF_MAP_ADVICE "start it with +JPperf true"

struct search {
	/* Returns where in the piece it found what it wants, or NULL. The piece ends in a NUL. */
	const char *(*match)(const char *piece, size_t size);
	char piece[OBJECT_MAX_READ_BYTES + 1];
	const char *found;
	uint64_t address;
};

static bool search_piece(struct object *object, uint64_t address, struct search *search)
{
	const size_t size = sizeof(search->piece) - 1;
	uint64_t offset;

	if (!object_offset_of(object, address, &offset) || object_read(object, address, search->piece, size))
		return false;
	search->found = search->match(search->piece, size);
	search->address = search->found ? address + (search->found - search->piece) : 0;
	return search->found;
}

/* Outward from an address. */
static bool search_file(struct object *object, uint64_t from, struct search *search)
{
	for (uint64_t distance = 0; distance < MAX_SEARCH_BYTES && !object_failure(object);
	     distance += OBJECT_MAX_READ_BYTES - OVERLAP_BYTES)
		if (search_piece(object, from + distance, search) || search_piece(object, from - distance, search))
			return true;
	return false;
}

/* The format of erlang:system_info(system_version): "Erlang/OTP 29%s [erts-17.0.1] ... [jit:ns%s]". */
static const char *match_banner(const char *piece, size_t size)
{
	for (const char *at = piece; (at = memmem(at, piece + size - at, BANNER, strlen(BANNER))); at++)
		if (at + strlen(at) < piece + size && strstr(at, "%s [erts-"))
			return at;
	return NULL;
}

/* On x86-64, erts_lookup_function_info() first sets its result's size to 5 and its location to 0. */
static const char *match_lookup(const char *piece, size_t size)
{
	static const char sets_size[] = "\x48\xc7\x47\x08\x05\0\0\0", sets_location[] = "\xc7\x47\x10\0\0\0\0";
	const size_t near_bytes = FUNCTION_HEAD_BYTES / 4;

	const char *at = memmem(piece + near_bytes, size - 2 * near_bytes, sets_size, sizeof(sets_size) - 1);
	return at && memmem(at - near_bytes, 2 * near_bytes, sets_location, sizeof(sets_location) - 1) ? at : NULL;
}

static uint64_t address_of(struct object *object, const char *name)
{
	struct object_symbol symbol;
	return object_find_symbol(object, name, &symbol) ? 0 : symbol.address;
}

/* 0 if it is not found. */
static uint64_t find_lookup(struct object *object, uint64_t base)
{
	CLEANUP(places_release) struct places places = { 0 };
	struct search search = { .match = match_lookup };
	uint64_t address = address_of(object, "erts_lookup_function_info"), offset;

	if (address || !search_file(object, base, &search) || !object_offset_of(object, search.address, &offset) ||
	    object_lookup_own(object, &offset, 1, &places))
		return address;
	return places.places.items[0].function_address;
}

/* The first variable but `other` that a function refers to, or else the first that it calls does. Only those count
 * that start as zeroes. 0 if there is none. */
static uint64_t find_variable(struct object *object, uint64_t function, uint64_t other)
{
	const struct machine *machine = machine_find(object_facts(object)->machine, true);
	uint8_t bytes[FUNCTION_HEAD_BYTES];
	uint64_t offset;

	for (int depth = 0; depth < 2 && function && !object_read(object, function, bytes, sizeof(bytes)); depth++) {
		struct references found = references_find(machine, (struct code){ bytes, 0, sizeof(bytes), function });
		for (size_t i = 0; i < found.count; i++)
			if (found.addresses[i] != other && found.addresses[i] > function &&
			    !object_offset_of(object, found.addresses[i], &offset))
				return found.addresses[i];
		function = found.first_call;
	}
	return 0;
}

static bool find_tables(struct object *object, uint64_t base, struct erlang_process *process)
{
	uint64_t lookup = find_lookup(object, base);
	uint64_t active = address_of(object, "the_active_code_index") ?: find_variable(object, lookup, 0);
	uint64_t tables = find_variable(object, lookup, active);
	uint64_t atoms = address_of(object, "erts_atom_table") ?: find_variable(object, base, 0);

	process->active_table = active - base;
	process->module_tables = tables - base;
	process->atoms = atoms - base;
	return active && tables && atoms;
}

int erlang_recognize(struct object *object, struct problem *problem, void *ret_file)
{
	const struct object_facts *facts = object_facts(object);
	struct erlang_file *file = ret_file;
	struct erlang_process *process = SCRIPT_OWN(struct erlang_process, file->settings);

	file->base = address_of(object, "enif_get_atom_length");
	if (!file->base)
		return -ENOENT;
	/* With glibc, that variable begins the constants. */
	struct search banner = { .match = match_banner };
	if (!search_file(object, address_of(object, "_IO_stdin_used") ?: file->base, &banner))
		return -ENOENT;

	unsigned long release = strtoul(banner.found + strlen(BANNER), NULL, 10);
	if (!strstr(banner.found, " [jit"))
		return problem_set(
			problem, -ENOTSUP,
			"this Erlang/OTP %lu has no JIT; a build of %u or later that has it would have names", release,
			ERLANG_FIRST_RELEASE);
	if (release < ERLANG_FIRST_RELEASE || release > ERLANG_LAST_RELEASE)
		return problem_set(problem, -ENOTSUP,
				   "Erlang/OTP %lu is not one of %u to %u; for names, " PERF_MAP_ADVICE, release,
				   ERLANG_FIRST_RELEASE, ERLANG_LAST_RELEASE);
	if (machine_find(facts->machine, facts->is_64_bit) != machine_of_host() ||
	    (facts->machine == EM_X86_64 && !strstr(banner.found, " [jit:ns")) ||
	    strstr(banner.found, " [debug-compiled]") || !find_tables(object, file->base, process))
		return problem_set(problem, -ENOTSUP,
				   "this build of Erlang/OTP %lu cannot be read; for names, " PERF_MAP_ADVICE, release);

	process->layout = erlang_layout_of(release, facts->machine == EM_AARCH64);
	if (object_find_symbol(object, "erts_dirty_process_main", &file->dirty_loop))
		file->dirty_loop = (struct object_symbol){ 0 };
	return 0;
}
