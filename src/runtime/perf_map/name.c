#include "runtime/perf_map/name.h"

#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

#define MAX_LINE_DIGITS 9

static const char *after_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_starts_with(text, prefixes[i]))
			return text + strlen(prefixes[i]);
	return NULL;
}

/* Cuts ":NUMBER" off the end. */
static bool cut_number(char *text, uint32_t *ret)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
	if (!digits || digits > MAX_LINE_DIGITS || colon[1 + digits])
		return false;

	*ret = strtoul(colon + 1, NULL, 10);
	*colon = '\0';
	return true;
}

/* Both a function ("get size") and a path may hold spaces. */
static const char *find_space_before_script(const char *text)
{
	for (const char *space = strchr(text, ' '); space; space = strchr(space + 1, ' '))
		if (space[1] == '/' || text_starts_with(space + 1, "file://"))
			return space;
	return strrchr(text, ' ');
}

void jit_name_of_javascript(const char *function, const char *path, uint32_t line, char ret[JIT_NAME_BYTES])
{
	const char *script = text_starts_with(path, "node:") ? path : *path ? text_base_name(path) : "eval";

	/* Only its line tells one anonymous function from another. */
	if (!*function && line)
		snprintf(ret, JIT_NAME_BYTES, "<anonymous> (%.1024s:%u)", script, line);
	else
		snprintf(ret, JIT_NAME_BYTES, "%.1024s (%.1024s)", *function ? function : "<anonymous>", script);
}

/* V8: "JS:*parse /srv/app.js:10:3", where the sign gives the tier. */
static bool tidy_javascript(const char *written, struct jit_name *ret)
{
	static const char *const kinds[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
	const char *function = after_any(written, kinds, LENGTH(kinds));
	if (!function)
		return false;
	function += strspn(function, "~^+*'");

	const char *space = find_space_before_script(function);
	if (!space) {
		snprintf(ret->function, sizeof(ret->function), "%s", *function ? function : written);
		return true;
	}

	snprintf(ret->file, sizeof(ret->file), "%s", space + 1);
	uint32_t line = 0;
	if (cut_number(ret->file, &line))
		cut_number(ret->file, &line); /* that was the column */

	char name[JIT_NAME_BYTES];
	snprintf(name, sizeof(name), "%.*s", (int)(space - function), function);
	jit_name_of_javascript(name, ret->file, line, ret->function);
	return true;
}

/* CPython's -X perf: "py::Class.method:/srv/app.py". */
static bool tidy_python(const char *written, struct jit_name *ret)
{
	if (!text_starts_with(written, "py::"))
		return false;

	const char *function = written + strlen("py::");
	const char *colon = strchr(function, ':');
	if (!colon)
		return false;

	snprintf(ret->file, sizeof(ret->file), "%s", colon + 1);
	snprintf(ret->function, sizeof(ret->function), "%.*s (%s)", (int)(colon - function), function,
		 text_base_name(colon + 1));
	return true;
}

/* A lambda's class is "Main$$Lambda$12/0x00007f9518000a08", with another address in every run. */
static void cut_class_address(char *name)
{
	char *address = strstr(name, "/0x");
	if (!address)
		return;

	const char *rest = address + strlen("/0x");
	rest += strspn(rest, "0123456789abcdef");
	memmove(address, rest, strlen(rest) + 1);
}

/* JVM agents: "Lpkg/Foo;::bar", or "Lpkg/Foo;bar(I)V". */
static bool tidy_java_descriptor(const char *written, struct jit_name *ret)
{
	size_t class_end = strcspn(written, "; ");
	if (written[0] != 'L' || written[class_end] != ';')
		return false;

	const char *method = written + class_end + 1;
	method += strspn(method, ":.");
	if (!*method)
		return false;

	snprintf(ret->function, sizeof(ret->function), "%.*s::%.*s", (int)class_end - 1, written + 1,
		 (int)strcspn(method, "("), method);
	cut_class_address(ret->function);
	return true;
}

/* HotSpot's own map: "long pkg.Foo.bar(int, java.lang.String)". */
static bool tidy_java_signature(const char *written, struct jit_name *ret)
{
	size_t type_length = strcspn(written, " (");
	if (written[type_length] != ' ' || !text_ends_with(written, ")"))
		return false;

	const char *method = written + type_length + 1;
	size_t length = strcspn(method, " (");
	if (method[length] != '(' || !memchr(method, '.', length))
		return false;

	snprintf(ret->function, sizeof(ret->function), "%.*s", (int)length, method);
	cut_class_address(ret->function);
	return true;
}

void jit_name_tidy(const char *written, struct jit_name *ret)
{
	static bool (*const forms[])(const char *, struct jit_name *) = {
		tidy_javascript,
		tidy_python,
		tidy_java_descriptor,
		tidy_java_signature,
	};

	ret->file[0] = '\0';
	for (size_t i = 0; i < LENGTH(forms); i++)
		if (forms[i](written, ret))
			return;
	snprintf(ret->function, sizeof(ret->function), "%s", written);
}
