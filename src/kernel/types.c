#include "kernel/types.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/intern.h"

/* A program may describe one structure in several forms, as NAME___FORM. */
#define FORM_SEPARATOR "___"

struct excerpt {
	/* Of the kernel's IDs; each type's own ID will be its number here, plus one. */
	struct intern ids;
	struct intern names;
};

/* The file is read a page at a time, but newer kernels let it be mapped. */
struct btf *types_of_kernel(void)
{
	CLEANUP(close) int fd = open(TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status;

	void *bytes =
		fd < 0 || fstat(fd, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return btf__load_vmlinux_btf();

	struct btf *types = btf__new(bytes, status.st_size);
	munmap(bytes, status.st_size);
	return types;
}

static void excerpt_release_cleanup(struct excerpt *excerpt)
{
	intern_release(&excerpt->ids);
	intern_release(&excerpt->names);
}

/* Empty for any other type. */
static const char *structure_name(const struct btf *btf, uint32_t id, size_t *ret_length)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name = btf_is_composite(type) ? btf__name_by_offset(btf, type->name_off) : "";
	const char *form = name[0] ? strstr(name, FORM_SEPARATOR) : NULL;

	*ret_length = form ? (size_t)(form - name) : strlen(name);
	return name;
}

/* Turns the kernel's ID into the excerpt's, and so makes its type part of the excerpt. */
static int include(struct excerpt *excerpt, uint32_t *id)
{
	uint32_t number = 0;

	if (!*id)
		return 0;
	int err = intern_add(&excerpt->ids, id, sizeof(*id), &number);
	*id = number + 1;
	return err;
}

static int include_roots(struct excerpt *excerpt, const struct btf *kernel, const struct btf *own)
{
	size_t length;
	uint32_t number;
	int err = 0;

	for (uint32_t id = 1; !err && id < btf__type_cnt(own); id++) {
		const char *name = structure_name(own, id, &length);
		err = length ? intern_add(&excerpt->names, name, length, &number) : 0;
	}
	for (uint32_t id = 1, count = btf__type_cnt(kernel); !err && id < count; id++) {
		const char *name = structure_name(kernel, id, &length);
		if (length && intern_find(&excerpt->names, name, length, &number))
			err = include(excerpt, &(uint32_t){ id });
	}
	return err;
}

static int include_parts(struct excerpt *excerpt, struct btf_type *type)
{
	int err = 0;

	if (btf_is_ptr(type))
		type->type = 0;
	else if (btf_is_mod(type) || btf_is_typedef(type))
		err = include(excerpt, &type->type);
	else if (btf_is_array(type))
		err = include(excerpt, &btf_array(type)->type) ?: include(excerpt, &btf_array(type)->index_type);
	for (int i = 0; !err && btf_is_composite(type) && i < btf_vlen(type); i++)
		err = include(excerpt, &btf_members(type)[i].type);
	return err;
}

struct btf *types_excerpt(const struct btf *kernel, const struct btf *own)
{
	CLEANUP(excerpt_release) struct excerpt excerpt = { 0 };
	CLEANUP(btf__free) struct btf *copy = btf__new_empty();

	if (!copy || include_roots(&excerpt, kernel, own))
		return NULL;
	for (uint32_t number = 0; number < intern_count(&excerpt.ids); number++) {
		const uint32_t *original = intern_get(&excerpt.ids, number);
		int id = btf__add_type(copy, kernel, btf__type_by_id(kernel, *original));
		if (id < 0 || include_parts(&excerpt, (struct btf_type *)btf__type_by_id(copy, id)))
			return NULL;
	}
	return TAKE(copy);
}
