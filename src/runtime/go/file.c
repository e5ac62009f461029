#include "runtime/go/file.h"

#include <errno.h>

static const char *const method_names[GO_METHOD_COUNT] = {
	[GO_SOCKET_READ] = "net.(*netFD).Read",
	[GO_SOCKET_READ_FROM] = "net.(*netFD).readFrom",
	[GO_SOCKET_WRITE] = "net.(*netFD).Write",
	[GO_SOCKET_ACCEPT] = "net.(*netFD).accept",
	[GO_HTTP_ROUND_TRIP] = "net/http.(*persistConn).roundTrip",
};

/* Adds those that the function refers to. Returns its address, or 0. */
static uint64_t read_references(struct object *object, const char *function, struct references *references)
{
	const struct machine *machine = machine_find(object_facts(object)->machine, true);
	uint8_t code[OBJECT_MAX_READ_BYTES];
	struct object_symbol symbol;

	if (!machine || object_find_symbol(object, function, &symbol))
		return 0;

	size_t size = MIN(symbol.size, sizeof(code));
	if (!object_read(object, symbol.address, code, size))
		references_add(machine, (struct code){ code, 0, size, symbol.address }, references);
	return symbol.address;
}

int go_file_read(struct object *object, struct problem *problem, struct go_file *ret)
{
	const struct object_facts *facts = object_facts(object);
	struct go_file file = { 0 };

	if (!facts->is_go)
		return -ENOENT;
	if (facts->is_64_bit) {
		file.code = read_references(object, "runtime.allgadd", &file.of_list);
		/* The second has the first inlined, unless the program was built for debugging. */
		read_references(object, "runtime.waitReason.String", &file.of_reasons);
		read_references(object, "runtime.goroutineheader", &file.of_reasons);
	}
	if (!file.of_list.count || !file.of_reasons.count)
		return problem_set(problem, -ENOTSUP,
				   "goroutines are read only in 64-bit programs of Go 1.18 or newer");

	for (enum go_method method = 0; method < GO_METHOD_COUNT; method++)
		if (object_find_symbol(object, method_names[method], &file.methods[method]))
			file.methods[method] = (struct object_symbol){ 0 };
	*ret = file;
	return 0;
}
