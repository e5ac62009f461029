#include "tape.h"

#include <err.h>
#include <string.h>

#include "player.h"
#include "stand_ins.h"
#include "target/memory.h"

static void *read_part(FILE *file, size_t size)
{
	void *bytes = calloc(1, record_aligned(size) + 1);

	if (!bytes || fread(bytes, 1, record_aligned(size), file) != record_aligned(size))
		errx(EXIT_FAILURE, "the tape is cut short");
	return bytes;
}

struct tape tape_load(const char *path)
{
	FILE *file = fopen(path, "re");
	struct maps_listing listing = { 0 };
	struct tape tape = { 0 };

	if (!file)
		err(EXIT_FAILURE, "%s", path);
	for (struct tape_entry entry; fread(&entry.header, sizeof(entry.header), 1, file) == 1;) {
		entry.first = read_part(file, entry.header.first_bytes);
		entry.second = read_part(file, entry.header.second_bytes);
		if (entry.header.type == TAPE_CHANGE) {
			((struct change *)entry.first)->name = entry.second;
		} else if (entry.header.type == TAPE_CUT) {
			((struct map_dump *)entry.first)->records = entry.second;
		} else if (entry.header.type == TAPE_MAPPING) {
			((struct mapping *)entry.first)->path = entry.second;
			need(!ARRAY_PUSH(listing.mappings, *(struct mapping *)entry.first));
		} else if (entry.header.type == TAPE_MAPS) {
			((struct tape_maps *)entry.first)->listing.mappings = listing.mappings;
			memset(&listing, 0, sizeof(listing));
		}
		need(!ARRAY_PUSH(tape.entries, entry));
	}
	fclose(file);
	return tape;
}

void tape_give_answers(const struct tape *tape)
{
	ARRAY_FOREACH(entry, tape->entries) {
		const struct tape_maps *maps = entry->first;
		const struct memory_span *span = entry->first;

		if (entry->header.type == TAPE_MAPS)
			player_answer_maps(maps->pid, &maps->listing);
		else if (entry->header.type == TAPE_MEMORY)
			player_answer_memory(span->tid, span->address, entry->second, span->size);
		else if (entry->header.type == TAPE_SYMBOL)
			player_answer_symbol(*(const uint64_t *)entry->first, entry->second);
	}
}
