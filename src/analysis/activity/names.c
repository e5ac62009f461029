#include "analysis/activity/names.h"

#include <ctype.h>
#include <string.h>

#define MAX_WORD 32

#define STALL_WORDS "lock|mutex|acquire|borrow|checkout|lease|permit|reply|response|push|enqueue"
#define SLEEP_STALL_WORDS "backoff|retry|throttle|query|request|transaction|database|upstream"
#define LOOP_WORDS "thread|loop|main|worker|monitor|daemon|idle|next|pop|dequeue|job|task|work|for"

static bool matches_one(const char *name, size_t length, const char *pattern, size_t size)
{
	if (pattern[0] != '*' && pattern[0] != name[0])
		return false;

	const char *star = memchr(pattern, '*', size);
	if (!star)
		return size == length && memcmp(name, pattern, size) == 0;

	size_t head = star - pattern;
	if (length < head || memcmp(name, pattern, head) != 0)
		return false;

	/* Each text between two stars is taken where it first occurs, which leaves the most for the rest. */
	const char *rest = name + head, *name_end = name + length, *pattern_end = pattern + size;
	for (const char *next; (next = memchr(star + 1, '*', pattern_end - star - 1)); star = next) {
		rest = memmem(rest, name_end - rest, star + 1, next - star - 1);
		if (!rest)
			return false;
		rest += next - star - 1;
	}
	size_t tail = pattern_end - star - 1;
	return (size_t)(name_end - rest) >= tail && memcmp(name_end - tail, star + 1, tail) == 0;
}

bool name_matches(const char *name, const char *patterns)
{
	size_t length = strlen(name);

	for (const char *end; *patterns; patterns = end + (*end == '|')) {
		end = strchrnul(patterns, '|');
		if (matches_one(name, length, patterns, end - patterns))
			return true;
	}
	return false;
}

/* What follows the last "::" or '.' that is outside all brackets, and before the space that starts a file's name. */
static const char *own_name(const char *name)
{
	const char *start = name;
	int depth = 0;

	for (; *name && (depth || *name != ' '); name++) {
		if (strchr("<([", *name))
			depth++;
		else if (strchr(">)]", *name))
			depth--;
		else if (!depth && strchr(":.#", *name))
			start = name + 1;
	}
	return start;
}

bool name_has_word(const char *name, const char *words)
{
	const unsigned char *at = (const unsigned char *)own_name(name);

	while (*at && !strchr(" <([", *at)) {
		char word[MAX_WORD];
		size_t length = 0;
		while (isalpha(*at) && length + 1 < sizeof(word)) {
			word[length++] = (char)tolower(*at++);
			if (isupper(at[0]) && (islower(at[-1]) || islower(at[1])))
				break;
		}
		word[length] = '\0';
		if (length && name_matches(word, words))
			return true;
		at += !length;
	}
	return false;
}

bool name_tells_of_loop(const char *name)
{
	return name_has_word(name, LOOP_WORDS);
}

bool name_tells_of_stall(const char *name, bool is_sleep)
{
	return !name_tells_of_loop(name) &&
	       (name_has_word(name, STALL_WORDS) || (is_sleep && name_has_word(name, SLEEP_STALL_WORDS)));
}
