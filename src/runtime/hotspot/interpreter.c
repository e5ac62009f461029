/* The frames of the template interpreter. */
#include "runtime/hotspot/look.h"
#include "runtime/hotspot/methods.h"

/* After the interpreter has linked a frame, it fills it in within this much code. */
#define FRAME_FILLING_BYTES 160
#define MIRROR_SLOT_VERSION 9

static bool find_method(struct look *look, uint64_t method)
{
	bool is_found = look->walk->find_note(look->walk, method, true, &look->frame.note);

	look->frame.kind = is_found ? HOTSPOT_FRAME_INTERPRETED : HOTSPOT_FRAME_MISSING;
	look->frame.place = HOTSPOT_NO_BYTECODE;
	return is_found;
}

static bool find_bytecode(struct look *look, uint64_t pointer)
{
	const struct hotspot_note *note = &look->frame.note;
	bool fits = pointer - note->start < note->size;

	look->frame.place = fits ? (int32_t)(pointer - note->start) : HOTSPOT_NO_BYTECODE;
	return fits;
}

static bool find_saved_bytecode(struct look *look)
{
	bool is_new = look->walk->vm->layout.version >= MIRROR_SLOT_VERSION;
	uint64_t pointer = load(look, look->at.fp + convention_of(look)->bytecode_slot[is_new] * WORD);

	/* During a collection, Java 8 keeps an index there. */
	return find_bytecode(look, pointer) || (!is_new && find_bytecode(look, look->frame.note.start + pointer));
}

static void offer_sender(struct look *look, uint64_t sp)
{
	uint64_t fp = look->at.fp;
	offer(look, load(look, fp + HOTSPOT_RETURN_SLOT * WORD), sp, load(look, fp));
}

static void look_at_interpreted(struct look *look)
{
	uint64_t fp = look->at.fp;
	if (fp < look->at.sp)
		return;

	/* A native method has no bytecodes. */
	if (find_method(look, load(look, fp + HOTSPOT_METHOD_SLOT * WORD)) && look->frame.note.size &&
	    !find_saved_bytecode(look))
		look->frame.kind = HOTSPOT_FRAME_MISSING;
	look->is_sure = look->may_call_java = look->frame.kind == HOTSPOT_FRAME_INTERPRETED;
	offer_sender(look, load(look, fp + HOTSPOT_SENDER_SP_SLOT * WORD));
}

static const struct hotspot_entry *find_entry(const struct hotspot_vm *vm, uint64_t distance)
{
	for (const struct hotspot_entry *entry = vm->entries; entry < vm->entries + vm->entry_count; entry++)
		if (distance >= entry->start && distance < entry->end)
			return entry;
	return NULL;
}

static void look_at_method_entry(struct look *look, bool is_next_to_link)
{
	if (!find_method(look, register_of(look, convention_of(look)->method)))
		look->frame.kind = HOTSPOT_FRAME_INTERPRETER;
	if (is_next_to_link && !has_link_register(look))
		offer(look, load(look, look->at.sp + WORD), register_of(look, R13), look->at.fp);
	offer_moved_stack(look);
}

/* Between leaving its frame and the jump to a compiled caller, the interpreter has the caller's frame pointer, which
 * may lead past that caller. */
static bool look_at_method_exit(struct look *look)
{
	const struct hotspot_process *process = &look->walk->vm->process;
	struct hotspot_position ahead;

	if (!has_link_register(look)) {
		offer(look, fresh_return(look), register_of(look, RBX), look->at.fp);
		offer(look, register_of(look, R13), register_of(look, RBX), look->at.fp);
		offer(look, register_of(look, RDI), register_of(look, RBX), look->at.fp);
	} else if (hotspot_look_ahead(look->walk->cursor, look->walk->code, NULL, 0, &ahead) == HOTSPOT_AHEAD_FOUND &&
		   ahead.fp == look->at.fp) {
		offer(look, ahead.pc, ahead.sp ?: register_of(look, ARM64_OPERANDS), ahead.fp);
		offer(look, ahead.pc, register_of(look, ARM64_SCRATCH), ahead.fp);
	}

	for (size_t i = 0, count = TAKE_OR(look->count, 0); i < count; i++) {
		if (!hotspot_is_interpreter(process, look->choices[i].pc) &&
		    hotspot_is_sound(look->walk, look->choices[i], true)) {
			look->choices[look->count++] = look->choices[i];
			look->frame.kind = HOTSPOT_FRAME_INTERPRETER;
			return look->is_sure = true;
		}
	}
	return false;
}

static void look_at_interpreter_leaf(struct look *look)
{
	const struct convention *convention = convention_of(look);
	uint64_t distance = look->at.pc - look->walk->vm->process.code_start, fp = look->at.fp;
	const struct hotspot_entry *entry = find_entry(look->walk->vm, distance);

	if (entry && distance < entry->linked) {
		look_at_method_entry(look, entry->linked - distance < sizeof(uint32_t));
		return;
	}
	bool is_filling = entry && distance - entry->linked < FRAME_FILLING_BYTES;
	if ((!is_filling && look_at_method_exit(look)) || fp < look->at.sp)
		return;

	uint64_t slot = fp + HOTSPOT_METHOD_SLOT * WORD;
	if (find_method(look,
			is_filling && slot < look->at.sp ? register_of(look, convention->method) : load(look, slot)) &&
	    !find_bytecode(look, register_of(look, convention->bytecode)) && !is_filling)
		find_saved_bytecode(look);
	for (size_t i = 0; is_filling && i < LENGTH(convention->sender_sp); i++)
		offer_sender(look, register_of(look, convention->sender_sp[i]));
	offer_sender(look, load(look, fp + HOTSPOT_SENDER_SP_SLOT * WORD));
}

void hotspot_look_at_interpreter(struct look *look, bool at_return)
{
	if (at_return)
		look_at_interpreted(look);
	else
		look_at_interpreter_leaf(look);
}
