#include "allocation.h"

#include <errno.h>
#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "unit.h"

/* The linker sends the project's calls here (see mk/tests/unit.mk), so there is no context to keep these in. */
static atomic_size_t made;
static atomic_size_t doomed;

static bool fails(void)
{
	if (++made != doomed)
		return false;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, failure, parameters, ...)                                                                     \
	type real_##name parameters __asm__("__real_" #name);                                                          \
	type wrap_##name parameters __asm__("__wrap_" #name);                                                          \
	type wrap_##name parameters                                                                                    \
	{                                                                                                              \
		return fails() ? (failure) : real_##name(__VA_ARGS__);                                                 \
	}

WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *memory, size_t size), memory, size)
WRAP(void *, reallocarray, NULL, (void *memory, size_t count, size_t size), memory, count, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(char *, strndup, NULL, (const char *text, size_t length), text, length)

int wrap_asprintf(char **ret, const char *format, ...) __asm__("__wrap_asprintf") PRINTF(2);

int wrap_asprintf(char **ret, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = fails() ? -1 : vasprintf(ret, format, arguments);
	va_end(arguments);
	return length;
}

size_t fail_each_allocation(int (*attempt)(void *context), void *context)
{
	json_set_alloc_funcs(wrap_malloc, free);
	for (size_t turn = 1;; turn++) {
		made = 0;
		doomed = turn;
		int err = attempt(context);
		doomed = 0;

		bool reached = made >= turn;
		if (err && (err != -ENOMEM || !reached))
			fail_msg("error %d with allocation %zu of %zu set to fail", err, turn, (size_t)made);
		if (!reached)
			return made;
	}
}
