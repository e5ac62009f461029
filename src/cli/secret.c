#include "cli/secret.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define MAX_SECRET_BYTES MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int secret_read(const char *path, char **ret, struct problem *problem)
{
	CLEANUP(free) char *text = malloc(MAX_SECRET_BYTES + 1);
	CLEANUP(fclose) FILE *file = text ? fopen(path, "re") : NULL;
	size_t size = file ? fread(text, 1, MAX_SECRET_BYTES + 1, file) : 0;

	if (!file || ferror(file)) {
		int err = errno ? -errno : -EIO;
		return problem_set(problem, err, "cannot read %s: %s", path, strerror(-err));
	}
	if (size > MAX_SECRET_BYTES)
		return problem_set(problem, -EFBIG, "%s is larger than %s; is it the right file?", path,
				   units_size(MAX_SECRET_BYTES).text);
	if (memchr(text, '\0', size))
		return problem_set(problem, -EBADMSG, "%s is UTF-16 or not text; save it as UTF-8", path);

	text[size] = '\0';
	char *copy = strdup(text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
	if (!copy)
		return problem_set(problem, -ENOMEM, "out of memory");
	*ret = copy;
	return 0;
}

int secret_read_line(const char *path, char **ret, struct problem *problem)
{
	CLEANUP(free) char *text = NULL;

	int err = secret_read(path, &text, problem);
	if (!text)
		return err;

	const char *start = text + strspn(text, " \t\r\n");
	size_t length = strlen(start);
	while (length && isspace((unsigned char)start[length - 1]))
		length--;
	if (!length)
		return problem_set(problem, -EBADMSG, "%s is empty; write the secret in it", path);
	for (size_t i = 0; i < length; i++)
		if (iscntrl((unsigned char)start[i]))
			return problem_set(problem, -EBADMSG,
					   "%s holds more than one line of text; leave only the secret", path);

	memmove(text, start, length);
	text[length] = '\0';
	*ret = TAKE(text);
	return 0;
}
