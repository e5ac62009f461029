/* Words for what a file's names lack. Nothing here reads the file, so the daemon itself may call it. */
#pragma once

struct advice {
	char text[256];
};

/* The package or flag that would name the unnamed code of the file at path. notes are from names_notes(). */
struct advice advice_for_unnamed(const char *path, unsigned notes);

/* Words for one bit of names_notes(), to follow "FILE: ". NULL for a bit that matters only where code went unnamed. */
const char *advice_note_text(unsigned note);
