#include "runtime/perl/language.h"

#include <string.h>

#include "base/text.h"
#include "runtime/perl/walk.h"

#define UTF8_LEAD 0xc0
#define UTF8_TAIL 0x80
#define UTF8_TAIL_BITS 6

static size_t walk_thread(struct script_walk *walk)
{
	return script_walk_afresh(walk);
}

/* Perl keeps a name in Latin-1 if it can, and otherwise in UTF-8. Returns the new length. */
static size_t append_name(char ret[SCRIPT_FUNCTION_BYTES], size_t length, const char *name)
{
	for (size_t left = strlen(name), bytes; left && length + 2 * sizeof(uint32_t) < SCRIPT_FUNCTION_BYTES;
	     left -= bytes, name += bytes) {
		uint32_t character;
		bytes = text_decode_utf8(name, left, &character);
		memcpy(ret + length, name, bytes);
		length += bytes;
		if (!bytes) {
			bytes = 1;
			ret[length++] = (char)(UTF8_LEAD | (uint8_t)*name >> UTF8_TAIL_BITS);
			ret[length++] = (char)(UTF8_TAIL | (*name & ~UTF8_LEAD & UINT8_MAX));
		}
	}
	ret[length] = '\0';
	return length;
}

/* As caller() has them. A file that is being loaded is an "(eval)" too. */
static void name_function(const struct script_frame *frame, char ret[SCRIPT_FUNCTION_BYTES])
{
	size_t length = append_name(ret, 0, frame->owner);
	const char *name = frame->flags & PERL_IS_MAIN   ? "(main)"
			   : frame->flags & PERL_IS_EVAL ? "(eval)"
							 : frame->name;

	append_name(ret, append_name(ret, length, length ? "::" : ""), name[0] ? name : "[unknown]");
}

const struct script_language perl_language = {
	.walk = walk_thread,
	.name_function = name_function,
};
