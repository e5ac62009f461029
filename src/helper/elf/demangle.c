#include "helper/elf/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

/* libiberty keeps its work on the stack, in proportion to the length. */
#define MAX_MANGLED_BYTES 4096
/* Back-references let a short symbol stand for gigabytes. */
#define MAX_DEMANGLED_BYTES 65536

#define ELLIPSIS "..."

static const char *const copy_marks[] = {
	"cold", "isra",   "part",   "constprop",   "lto_priv", "localalias",
	"llvm", "__uniq", "__part", "specialized", "warm",
};

struct output {
	char text[MAX_DEMANGLED_BYTES];
	size_t length;
	bool is_rust;
	jmp_buf full;
};

bool demangle_is_mangled(const char *symbol)
{
	return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

static bool is_copy_mark(const char *text)
{
	size_t length = strcspn(text, ".@");

	for (size_t i = 0; i < LENGTH(copy_marks); i++)
		if (strlen(copy_marks[i]) == length && !memcmp(text, copy_marks[i], length))
			return true;
	return false;
}

const char *demangle_stem(const char *symbol, size_t *ret_length)
{
	static const char internal_prefix[] = "__GI_";

	if (text_starts_with(symbol, internal_prefix) && symbol[strlen(internal_prefix)])
		symbol += strlen(internal_prefix);

	/* Two dots in a row are the "::" of Rust's older mangling. */
	size_t length = *symbol ? 1 : 0;
	while (symbol[length] && symbol[length] != '@' &&
	       !(symbol[length] == '.' && symbol[length - 1] != '.' && is_copy_mark(symbol + length + 1)))
		length++;

	*ret_length = length;
	return symbol;
}

static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;

	if (length >= sizeof(output->text) - output->length)
		longjmp(output->full, 1);
	if (length)
		memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static void erase(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

static bool follows_word(const char *text, const char *position, const char *word)
{
	size_t length = strlen(word);
	const char *start = position - MIN(length, (size_t)(position - text));

	return start + length == position && !memcmp(start, word, length) &&
	       (start == text || !(isalnum((unsigned char)start[-1]) || start[-1] == '_'));
}

/* Past the bracket that closes the one at text, or NULL. */
static char *skip_brackets(char *text, char close)
{
	char open = *text;

	for (size_t depth = 0; *text; text++) {
		if (*text == open)
			depth++;
		else if (*text == close && !(close == '>' && text[-1] == '-') && --depth == 0)
			return text + 1;
	}
	return NULL;
}

static char *skip_qualifiers(char *text)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };

	for (size_t i = 0; i < LENGTH(qualifiers); i++)
		if (text_starts_with(text, qualifiers[i]))
			text += strlen(qualifiers[i]);
	return text;
}

/* libiberty keeps those of a thunk's target, and of a function around a lambda: "f(int) const::{lambda()#1}". */
static void erase_inner_arguments(char *text)
{
	bool is_thunk = strstr(text, "thunk to ");

	for (char *open = strchr(text, '('); open; open = strchr(open + 1, '(')) {
		if (text_starts_with(open, "(anonymous namespace)") || follows_word(text, open, "operator"))
			continue;

		char *end = skip_brackets(open, ')');
		if (!end)
			return;
		end = skip_qualifiers(end);
		if (text_starts_with(end, "::") || (is_thunk && !*end))
			erase(open, end);
		if (!*open)
			return;
	}
}

static void erase_abi_tags(char *text)
{
	for (char *tag = strstr(text, "[abi:"); tag && strchr(tag, ']'); tag = strstr(tag, "[abi:"))
		erase(tag, strchr(tag, ']') + 1);
}

/* Leaves "<...>". A bracket that follows no name is an operator, or opens Rust's "<Type as Trait>". */
static void erase_template_arguments(char *text)
{
	for (char *open = strchr(text + 1, '<'); open; open = strchr(open + 1, '<')) {
		if (open[-1] == '<' || follows_word(text, open, "operator"))
			continue;

		const char *end = skip_brackets(open, '>');
		if (!end)
			return;
		if ((size_t)(end - open) > strlen("<" ELLIPSIS ">"))
			erase(mempcpy(open + 1, ELLIPSIS, strlen(ELLIPSIS)), end - 1);
	}
}

static bool expand(const char *mangled, struct output *output)
{
	if (setjmp(output->full))
		return false;

	/* Rust first, since its older mangling is also valid C++. */
	output->length = 0;
	output->is_rust = rust_demangle_callback(mangled, DMGL_NO_OPTS, append, output);
	if (output->is_rust)
		return output->length;

	output->length = 0;
	if (!cplus_demangle_v3_callback(mangled, DMGL_NO_RECURSE_LIMIT, append, output) || !output->length)
		return false;

	erase_abi_tags(output->text);
	erase_inner_arguments(output->text);
	return *output->text;
}

/* What the compiler split off from a C++ function, such as a parallel region (._omp_fn.0) or the body of a coroutine
 * (.actor), is another function, as it is in C. libiberty drops that part with the arguments. A mere number is only
 * there to make a name unique. */
static void append_suffix(const char *mangled, struct output *output)
{
	const char *suffix = strchr(mangled, '.');
	size_t length = strlen(output->text);

	if (!output->is_rust && suffix && (suffix[1] == '_' || isalpha((unsigned char)suffix[1])))
		snprintf(output->text + length, sizeof(output->text) - length, "%s", suffix);
}

static void copy_cut(const char *text, size_t length, char *ret_text, size_t size)
{
	if (length < size)
		*(char *)mempcpy(ret_text, text, length) = '\0';
	else
		memcpy(mempcpy(ret_text, text, size - sizeof(ELLIPSIS)), ELLIPSIS, sizeof(ELLIPSIS));
}

void demangle(const char *symbol, char *ret_text, size_t size)
{
	size_t length = 0;
	const char *stem = demangle_stem(symbol, &length);

	copy_cut(stem, length, ret_text, size);
	if (!demangle_is_mangled(stem) || length >= MAX_MANGLED_BYTES)
		return;

	char mangled[MAX_MANGLED_BYTES];
	struct output output;
	copy_cut(stem, length, mangled, sizeof(mangled));
	if (!expand(mangled, &output))
		return;

	append_suffix(mangled, &output);
	if (strlen(output.text) >= size)
		erase_template_arguments(output.text);
	copy_cut(output.text, strlen(output.text), ret_text, size);
}
