#include "base/notes.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

#define MAX_NOTE_BYTES (PATH_MAX + 512)
#define FULL_NOTE "there were too many notes, and the rest were left out"

void notes_release(struct notes *notes)
{
	intern_release(&notes->texts);
}

static int keep(struct notes *notes, const char *text)
{
	uint32_t id;

	if (intern_find(&notes->texts, text, strlen(text), &id) || notes_count(notes) >= MAX_NOTES)
		return 0;
	if (notes_count(notes) == MAX_NOTES - 1)
		text = FULL_NOTE;
	return intern_add(&notes->texts, text, strlen(text), &id);
}

int notes_add(struct notes *notes, const char *format, ...)
{
	char text[MAX_NOTE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_make_printable(text);
	return keep(notes, text);
}

int notes_copy(struct notes *into, const struct notes *from)
{
	int err = 0;

	for (size_t i = 0; !err && i < notes_count(from); i++)
		err = keep(into, notes_get(from, i));
	return err;
}

int notes_move(struct notes *into, struct notes *from)
{
	int err = notes_copy(into, from);

	if (!err)
		notes_release(from);
	return err;
}
