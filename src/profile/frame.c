#include "profile/frame.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define SUFFIX_LENGTH 4
#define METHOD_REASON "[sync."

static const char *const suffixes[FRAME_TYPE_COUNT] = {
	[FRAME_USER] = "", [FRAME_KERNEL] = "_[k]", [FRAME_JIT] = "_[j]", [FRAME_INLINED] = "_[i]", [FRAME_MARKER] = "",
};

const char *frame_suffix(enum frame_type type)
{
	return suffixes[type];
}

static bool equals(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* Brackets also stand around a module, as in "[libc.so.6]", "[vdso]" and "[app+0x1a40]". */
static bool is_code_in_brackets(const char *text, size_t length)
{
	/* But some reasons for a wait are a method's name, such as "[sync.Mutex.Lock]". */
	if (length > strlen(METHOD_REASON) && !memcmp(text, METHOD_REASON, strlen(METHOD_REASON)) &&
	    isupper((unsigned char)text[strlen(METHOD_REASON)]))
		return false;
	return equals(text, length, "[unknown]") || equals(text, length, "[vdso]") || memmem(text, length, "+0x", 3) ||
	       (memchr(text, '.', length) && !memchr(text, ' ', length));
}

static bool is_in_brackets(const char *text, size_t length)
{
	return length > 2 && text[0] == '[' && text[length - 1] == ']';
}

enum frame_type frame_classify(const char *text, size_t length, size_t *ret_name_length)
{
	*ret_name_length = length;
	if (length > SUFFIX_LENGTH && text[length - 1] == ']') {
		for (enum frame_type type = 0; type < FRAME_TYPE_COUNT; type++) {
			if (equals(text + length - SUFFIX_LENGTH, SUFFIX_LENGTH, suffixes[type])) {
				*ret_name_length -= SUFFIX_LENGTH;
				return type;
			}
		}
	}
	if (is_in_brackets(text, length))
		return is_code_in_brackets(text, length) ? FRAME_USER : FRAME_MARKER;
	return equals(text, length, "--") || equals(text, length, "-") ? FRAME_MARKER : FRAME_USER;
}

bool frame_is_unnamed(const char *name)
{
	size_t length = strlen(name);
	return is_in_brackets(name, length) && is_code_in_brackets(name, length);
}

bool frame_marks_gap(const char *name)
{
	return strcmp(name, "[truncated]") == 0 || text_starts_with(name, "[missing ");
}
