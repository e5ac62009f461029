/* replay TAPE OPTION...: plays a tape, and prints each window's profiles as folded text, under lines "# WINDOW KIND".
 * Give it the options of the recording that choose kinds and rates. */
#include <err.h>

#include "base/clock.h"
#include "format/format.h"
#include "helper/keeper.h"
#include "player.h"
#include "tape.h"

#define PATIENCE_NS (60 * NS_PER_SECOND)

static void print_window(unsigned number)
{
	CLEANUP(window_release) struct window window = { 0 };

	if (!player_await_window(PATIENCE_NS, &window))
		errx(EXIT_FAILURE, "window %u never came", number);
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		if (!window.profiles[kind])
			continue;
		printf("# %u %s\n", number, kind_info(kind)->name);
		if (format_write(format_find(".folded"), window.profiles[kind], stdout))
			errx(EXIT_FAILURE, "cannot write");
	}
}

static const struct tape_time *find_start(const struct tape *tape)
{
	ARRAY_FOREACH(entry, tape->entries)
		if (entry->header.type == TAPE_TIME && ((const struct tape_time *)entry->first)->wall_offset_ns)
			return entry->first;
	errx(EXIT_FAILURE, "the tape ends before recording began");
}

/* The history may run ahead of the samples and never behind, so a batch's changes go in before its records. */
static void add_changes_from(const struct tape *tape, size_t position)
{
	for (const struct tape_entry *entry = tape->entries.items + position;
	     entry < tape->entries.items + tape->entries.count && entry->header.type != TAPE_TIME; entry++)
		if (entry->header.type == TAPE_CHANGE)
			player_add_change(entry->first);
}

int main(int argc, char **argv)
{
	helper_run_if_asked(argc, argv);
	if (argc < 2)
		errx(EXIT_FAILURE, "usage: replay TAPE OPTION...");

	static struct tape tape;
	tape = tape_load(argv[1]);
	const struct tape_time *start = find_start(&tape);
	const struct map_dump *cut = NULL;
	uint64_t batch_ns = start->time_ns;
	unsigned windows = 0;

	tape_give_answers(&tape);
	player_start(argv + 1, 1, start->time_ns);
	player_set_wall_offset(start->wall_offset_ns);
	add_changes_from(&tape, 0);
	ARRAY_FOREACH(entry, tape.entries) {
		enum tape_type type = entry->header.type;
		if (type == TAPE_RECORD) {
			player_add_record(entry->first, entry->header.first_bytes);
		} else if (type == TAPE_TIME) {
			if (!cut)
				player_set_time(batch_ns);
			batch_ns = MAX(batch_ns, ((const struct tape_time *)entry->first)->time_ns);
			add_changes_from(&tape, entry - tape.entries.items + 1);
		} else if (type == TAPE_CUT) {
			cut = entry->first;
			player_set_time(batch_ns);
			player_hold();
		} else if (type == TAPE_CLOSED) {
			player_cut(TAKE(cut));
			print_window(windows++);
		}
	}
	player_stop();
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
