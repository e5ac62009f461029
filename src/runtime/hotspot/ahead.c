#include "runtime/hotspot/ahead.h"

#include "machine/execution.h"

#define MAX_INSTRUCTIONS 24
/* Enough to save and restore every register. */
#define MAX_SLOW_PATH_INSTRUCTIONS 160

static uint64_t evaluate(const struct cursor *cursor, struct value value)
{
	if (value.kind == VALUE_UNKNOWN || !cursor_knows(cursor, value.base))
		return 0;

	uint64_t sum = cursor_value(cursor, value.base) + value.offset;
	return value.kind == VALUE_STORED ? cursor_word(cursor, sum) : sum;
}

/* Once a frame is made, it ends in the caller's frame pointer and the return address. */
static struct hotspot_position caller_of_frame(const struct cursor *cursor, const struct execution *execution,
					       struct value end)
{
	int32_t word = cursor->machine->word_bytes;

	return (struct hotspot_position){
		evaluate(cursor, execution_load(execution, value_add(end, -word))),
		evaluate(cursor, end),
		evaluate(cursor, execution_load(execution, value_add(end, -2 * word))),
	};
}

static struct hotspot_position caller_of_return(const struct cursor *cursor, const struct execution *execution)
{
	const struct machine *machine = cursor->machine;
	struct value sp = execution->registers[machine->sp];
	bool has_link = machine->has_link_register;

	return (struct hotspot_position){
		evaluate(cursor,
			 has_link ? execution->registers[machine->return_column] : execution_load(execution, sp)),
		evaluate(cursor, value_add(sp, has_link ? 0 : machine->word_bytes)),
		evaluate(cursor, execution->registers[machine->fp]),
	};
}

/* Whether the frame pointer has come to point at the caller's, as stubs arrange on entry. */
static bool has_linked(const struct machine *machine, const struct execution *execution)
{
	struct value fp = execution->registers[machine->fp];
	return fp.kind == VALUE_SUM && fp.base == machine->sp;
}

static bool decode(const struct machine *machine, struct code code, uint64_t address, struct instruction *ret)
{
	uint64_t done = address - code.address;
	return done < code.after &&
	       machine->decode((struct code){ code.bytes + done, done, code.after - done, address }, ret);
}

/* Branches are not taken: any path will do, and the JVM puts the usual one in line. */
enum hotspot_ahead hotspot_look_ahead(const struct cursor *cursor, struct code code, const struct hotspot_blob *blob,
				      uint32_t frame_bytes, struct hotspot_position *ret_caller)
{
	const struct machine *machine = cursor->machine;
	bool is_compiled = !blob || blob->kind == HOTSPOT_BLOB_METHOD;
	uint64_t complete = blob && is_compiled && code.address < blob->frame_complete ? blob->frame_complete : 0;
	struct instruction next;
	struct execution execution;
	const struct value *sp = &execution.registers[machine->sp], *fp = &execution.registers[machine->fp];

	execution_begin(&execution, machine, code.address, false);
	for (int count = 0; count < MAX_INSTRUCTIONS; count++) {
		bool is_decoded = decode(machine, code, execution.address, &next);
		bool is_call = is_decoded && next.flow == FLOW_CALL;

		if (!is_compiled && has_linked(machine, &execution)) {
			*ret_caller = caller_of_frame(cursor, &execution, value_add(*fp, 2 * machine->word_bytes));
			return HOTSPOT_AHEAD_FOUND;
		}
		/* A stub's prologue is over when it calls the JVM. */
		if (execution.address == complete || (is_call && !is_compiled && frame_bytes && sp->offset < 0)) {
			*ret_caller = caller_of_frame(cursor, &execution, value_add(*sp, (int32_t)frame_bytes));
			return HOTSPOT_AHEAD_FOUND;
		}
		if (!is_decoded || (is_call && !complete))
			break;

		/* Code that has a frame jumps out of itself only without it: to rethrow, or to find the right callee.
		 */
		bool is_jump = next.flow == FLOW_JUMP;
		bool is_out = is_jump && blob && next.target - blob->code >= blob->end - blob->code;
		if (next.flow == FLOW_RETURN || (is_out && (hotspot_blob_has_method(blob) || frame_bytes))) {
			*ret_caller = caller_of_return(cursor, &execution);
			return HOTSPOT_AHEAD_FOUND;
		}
		if (is_out || next.flow == FLOW_UNKNOWN)
			return HOTSPOT_AHEAD_LEAVES;
		execution_apply(&execution, machine, &next);
		execution.address = is_jump ? next.target : execution.address;

		/* On x86-64 an epilogue ends by popping the frame pointer, though checks may follow. */
		if (is_compiled && !machine->has_link_register && sp->offset > 0 &&
		    value_equal(*fp, execution_load(&execution, value_add(*sp, -machine->word_bytes)))) {
			*ret_caller = caller_of_return(cursor, &execution);
			return HOTSPOT_AHEAD_FOUND;
		}
	}
	return code.after && value_equal(*sp, (struct value){ VALUE_SUM, machine->sp, 0 }) ? HOTSPOT_AHEAD_SETTLED
											   : HOTSPOT_AHEAD_UNSURE;
}

uint32_t hotspot_count_pushed(const struct machine *machine, struct code code, const struct hotspot_blob *blob)
{
	struct instruction next;
	struct execution execution;
	const struct value *sp = &execution.registers[machine->sp];

	execution_begin(&execution, machine, code.address, false);
	for (int count = 0; count < MAX_SLOW_PATH_INSTRUCTIONS && decode(machine, code, execution.address, &next);
	     count++) {
		if (next.flow == FLOW_JUMP && next.target - blob->code < execution.address - blob->code)
			return sp->kind == VALUE_SUM && sp->base == machine->sp && sp->offset > 0 ? sp->offset : 0;
		if (next.flow == FLOW_RETURN || next.flow == FLOW_UNKNOWN)
			break;
		execution_apply(&execution, machine, &next);
		execution.address = next.flow == FLOW_JUMP ? next.target : execution.address;
	}
	return 0;
}
