#include "object/flow.h"

#include "object/handle.h"

/* A breakpoint outside code would corrupt the target's data. */
static bool are_exits_in_code(const struct object *object, const struct flow_facts *flow)
{
	for (size_t i = 0; i < flow->exit_count; i++) {
		const struct segment *segment = outline_at_address(&object->outline, flow->exits[i].address);
		if (!segment || !segment->executable)
			return false;
	}
	return true;
}

int object_follow_flow(struct object *object, const uint64_t *entries, size_t count, struct flow_facts *ret)
{
	struct call call = { .request.type = WIRE_FLOW, .bytes = entries, .size = count * sizeof(*entries) };

	int err = object_ask(object, &call);
	if (err < 0)
		return err;
	if (!wire_take(&call.reply, ret, sizeof(*ret)) || ret->exit_count > FLOW_MAX_EXITS ||
	    ret->inner_call_count > FLOW_MAX_INNER_CALLS || !are_exits_in_code(object, ret))
		return object_fail(object, -EPROTO);
	return 0;
}
