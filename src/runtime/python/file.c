#include "runtime/python/file.h"

#include <errno.h>

#define MAJOR_SHIFT 24
#define MINOR_SHIFT 16
#define LEVEL_SHIFT 4
#define LEVEL_MASK 0xf
#define LEVEL_CANDIDATE 0xc

struct release {
	unsigned major;
	unsigned minor;
	bool is_preview; /* layouts change until the first release candidate */
};

static bool has_symbol(struct object *object, const char *name)
{
	struct object_symbol symbol;
	return object_find_symbol(object, name, &symbol) == 0;
}

static struct release read_release(struct object *object)
{
	struct object_symbol symbol;
	uint32_t number = 0;
	if (!object_find_symbol(object, "Py_Version", &symbol) &&
	    !object_read(object, symbol.address, &number, sizeof(number)))
		return (struct release){ number >> MAJOR_SHIFT, (uint8_t)(number >> MINOR_SHIFT),
					 (number >> LEVEL_SHIFT & LEVEL_MASK) < LEVEL_CANDIDATE };

	/* Py_Version came with 3.11. Each of the others came with its release, and stayed. */
	static const struct {
		const char *symbol;
		unsigned minor;
	} marks[] = { { "Py_Version", 0 }, { "Py_NewRef", 10 }, { "PyFrame_GetBack", 9 }, { "Py_BytesMain", 8 } };
	for (size_t i = 0; i < LENGTH(marks); i++)
		if (has_symbol(object, marks[i].symbol))
			return (struct release){ 3, marks[i].minor, false };
	return (struct release){ 0 };
}

/* NULL if its frames cannot be read. */
static const struct python_version *find_version(struct object *object, struct problem *problem)
{
	struct release release = read_release(object);
	const struct python_version *version =
		release.major == 3 ? python_version_find(release.minor, has_symbol(object, "_Py_DecRefShared")) : NULL;
	unsigned first = python_versions[0].minor;
	unsigned last = python_versions[python_version_count - 1].minor;

	if (!release.minor)
		problem_set(problem, 0, "this Python is not one of 3.%u to 3.%u", first, last);
	else if (!version)
		problem_set(problem, 0, "Python %u.%u is not one of 3.%u to 3.%u", release.major, release.minor, first,
			    last);
	else if (release.is_preview)
		problem_set(problem, 0, "this Python 3.%u is an alpha or beta release", release.minor);
	else if (!object_facts(object)->is_64_bit)
		problem_set(problem, 0, "this Python 3.%u is a 32-bit build", release.minor);
	else if (!version->published_runtime_interpreters && has_symbol(object, "_Py_ForgetReference"))
		problem_set(problem, 0, "this Python 3.%u was built --with-trace-refs", release.minor);
	else
		return version;
	return NULL;
}

static bool read_published(struct object *object, const struct python_file *file, uint16_t at, uint16_t *offset)
{
	uint64_t value = 0;
	if (!at)
		return true;
	if (object_read(object, file->process.runtime + at, &value, sizeof(value)) || !value || value > UINT16_MAX)
		return false;
	*offset = value;
	return true;
}

int python_file_read(struct object *object, struct problem *problem, struct python_file *ret)
{
	if (!has_symbol(object, "Py_GetVersion"))
		return -ENOENT;

	struct python_file file = { .version = find_version(object, problem) };
	if (!file.version)
		return -ENOTSUP;

	struct object_symbol runtime;
	struct object_symbol code_type;
	if (object_find_symbol(object, "_PyRuntime", &runtime) ||
	    object_find_symbol(object, "PyCode_Type", &code_type) ||
	    object_find_symbol(object, "_PyEval_EvalFrameDefault", &file.evaluator))
		return problem_set(problem, -ENOTSUP, "this Python 3.%u lacks the symbols that a usual build exports",
				   file.version->minor);
	if (object_find_symbol(object, "_PyEval_EvalFrameDefault.cold", &file.cold_evaluator))
		file.cold_evaluator = (struct object_symbol){ 0 };

	file.runtime_bytes = runtime.size;

	const struct python_version *version = file.version;
	struct python_layout *layout = &file.process.layout;
	file.process = (struct python_process){ runtime.address, code_type.address, version->layout };
	if (!read_published(object, &file, version->published_runtime_interpreters, &layout->runtime_interpreters) ||
	    !read_published(object, &file, version->published_interpreter_next, &layout->interpreter_next) ||
	    !read_published(object, &file, version->published_interpreter_threads, &layout->interpreter_threads))
		return problem_set(problem, -ENOTSUP, "this Python 3.%u does not publish its offsets", version->minor);

	*ret = file;
	return 0;
}
