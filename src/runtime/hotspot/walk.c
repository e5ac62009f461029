#include "runtime/hotspot/walk.h"

#include <string.h>

#include "runtime/cache.h"
#include "runtime/hotspot/look.h"

/* How many callers must be sound before a choice counts. */
#define PROOF_FRAMES 4
/* Around some calls of stubs, compiled code pushes a few words. So do stubs that make no frame. */
#define MAX_PUSHED_WORDS 8
#define CALL_STUB_BYTES 320

static void offer_sized_frame(struct look *look, uint64_t frame_bytes)
{
	for (int pushed = 0; frame_bytes && pushed <= MAX_PUSHED_WORDS / 2; pushed++)
		offer_frame_end(look, look->at.sp + frame_bytes + pushed * WORD);
}

/* Code between two sites counts for the next, so for a leaf the inlined methods are close, not exact. */
static void look_at_compiled(struct look *look, const struct hotspot_blob *blob, uint64_t frame_bytes, bool at_return)
{
	uint64_t pc = look->at.pc;

	if (!at_return && pc >= blob->stubs && fresh_return(look) - blob->code <= blob->stubs - blob->code) {
		look->frame.kind = HOTSPOT_FRAME_TRAMPOLINE;
		offer_no_frame(look);
		return;
	}
	if (at_return && (pc == blob->deoptimizers[0] || pc == blob->deoptimizers[1]))
		pc = load(look, look->at.sp + blob->original_pc);

	const struct hotspot_site *site = hotspot_blob_find_site(blob, pc + !at_return);
	bool is_in_body = pc >= blob->frame_complete && pc >= blob->code &&
			  (!look->count || look->choices[0].sp == look->at.sp + frame_bytes);
	look->frame.kind = HOTSPOT_FRAME_COMPILED;
	look->frame.place = site && is_in_body ? site->scope : 0;
	look->may_call_java = at_return && site && blob->code + site->pc == pc;
	look->is_sure = look->may_call_java;

	if (look->is_sure) {
		offer_frame_end(look, look->at.sp + frame_bytes);
		return;
	}
	if (!at_return && !look->walk->code.after)
		return;
	if (!at_return && !is_in_body) {
		offer_no_frame(look);
		offer(look, load(look, look->at.sp + WORD), look->at.sp + 2 * WORD, load(look, look->at.sp));
	}
	offer_sized_frame(look, frame_bytes);
	if (!at_return)
		offer_no_frame(look);
}

/* A stub that says how large its frame is. The frame may be full of stale return addresses. */
static void look_at_sized_stub(struct look *look, uint64_t frame_bytes, bool is_settled)
{
	uint64_t sp = look->at.sp, link_end = look->at.fp + 2 * WORD;

	if (is_settled)
		offer_frame_end(look, sp + frame_bytes);
	if (is_settled || (link_end - sp <= frame_bytes && look->ahead != HOTSPOT_AHEAD_LEAVES))
		offer_link(look);
}

/* Any other may link a frame, push a few registers, or do neither. */
static void look_at_stub(struct look *look, bool at_return)
{
	uint64_t sp = look->at.sp, fp = look->at.fp;
	bool is_linked = has_near_link(look);

	if (has_link_register(look) && !at_return) {
		if (is_linked && load(look, fp + WORD) == fresh_return(look))
			offer_link(look);
		offer_no_frame(look);
	}
	for (uint64_t slot = sp; !has_link_register(look) && slot <= sp + MAX_PUSHED_WORDS * WORD; slot += WORD)
		if (!is_linked || slot < fp)
			offer(look, load(look, slot), slot + WORD, fp);
	offer_link(look);
	/* The barrier at a method's entry pushes a word before it links. */
	if (is_linked && !has_link_register(look))
		offer(look, load(look, fp + 2 * WORD), fp + 3 * WORD, load(look, fp));
}

static void look_at_dispatch(struct look *look, bool at_return)
{
	uint64_t saved_sp = register_of(look, R13);

	if (!at_return) {
		offer_no_frame(look);
		offer_moved_stack(look);
	} else if (has_link_register(look)) {
		offer_link(look);
	} else {
		/* An adapter calls the JVM to have its caller patched. */
		offer(look, load(look, saved_sp), saved_sp + WORD, look->at.fp);
	}
}

static void look_at_blob(struct look *look, bool at_return)
{
	struct hotspot_walk *walk = look->walk;
	if (!walk->find_note(walk, look->at.pc, false, &look->frame.note))
		return;

	CLEANUP(cache_entry_drop) struct hotspot_blob *blob = walk->find_blob(walk, &look->frame.note);
	uint64_t frame_bytes = (int32_t)look->frame.note.size > 0 ? look->frame.note.size * WORD : 0;
	bool only_dispatches =
		blob && (blob->kind == HOTSPOT_BLOB_DISPATCH || (hotspot_blob_has_method(blob) && !frame_bytes));

	if (!at_return && !only_dispatches)
		offer_ahead(look, blob, frame_bytes);
	if (!blob) {
		/* It has been freed. Its frame's size still leads to its callers. */
		look->may_call_java = true;
		if (at_return || look->ahead == HOTSPOT_AHEAD_SETTLED)
			offer_sized_frame(look, frame_bytes);
		return;
	}

	look->frame.kind = hotspot_blob_has_method(blob) ? HOTSPOT_FRAME_COMPILED : HOTSPOT_FRAME_STUB;
	look->may_call_java = blob->kind != HOTSPOT_BLOB_DISPATCH;
	look->may_return_to_native = blob->kind == HOTSPOT_BLOB_UPCALL;
	if (only_dispatches) {
		look_at_dispatch(look, at_return);
	} else if (blob->kind == HOTSPOT_BLOB_METHOD) {
		look_at_compiled(look, blob, frame_bytes, at_return);
	} else if (blob->kind == HOTSPOT_BLOB_THAW) {
		/* The callers are still on the heap. The frame pointer leads to the carrier's frames. */
		look->frame.kind = HOTSPOT_FRAME_MISSING;
		offer_link(look);
	} else if (blob->kind == HOTSPOT_BLOB_WRAPPER && at_return) {
		offer_link(look);
		offer_frame_end(look, look->at.sp + frame_bytes);
	} else if (frame_bytes) {
		look_at_sized_stub(look, frame_bytes, at_return || look->ahead == HOTSPOT_AHEAD_SETTLED);
	} else {
		look_at_stub(look, at_return);
	}
}

static void look_at_call_stub(struct look *look, bool at_return)
{
	look->frame.kind = HOTSPOT_FRAME_CALL_STUB;
	look->may_call_java = look->may_return_to_native = true;
	if (!at_return)
		offer_ahead(look, &(struct hotspot_blob){ .end = UINT64_MAX }, 0);
	offer_link(look);
}

static void look_at(struct hotspot_walk *walk, struct hotspot_position at, bool at_return, struct look *ret)
{
	const struct hotspot_process *process = &walk->vm->process;
	uint64_t reach = at_return ? 0 : CALL_STUB_BYTES;

	/* The choices are most of it, and need no clearing. */
	memset(ret, 0, offsetof(struct look, choices));
	ret->walk = walk;
	ret->at = at;
	if (at.pc - call_stub_return(process) + reach <= reach + reach / 4)
		look_at_call_stub(ret, at_return);
	else if (!hotspot_is_interpreter(process, at.pc))
		look_at_blob(ret, at_return);
	else
		hotspot_look_at_interpreter(ret, at_return);
}

static bool may_be_caller(const struct look *look, struct hotspot_position caller)
{
	const struct hotspot_process *process = &look->walk->vm->process;
	struct hotspot_note note;

	if (!hotspot_is_code(process, caller.pc))
		return look->may_return_to_native;
	return hotspot_is_interpreter(process, caller.pc) || caller.pc == call_stub_return(process) ||
	       look->walk->find_note(look->walk, caller.pc, false, &note);
}

bool hotspot_is_sound(struct hotspot_walk *walk, struct hotspot_position at, bool is_called_by_java)
{
	struct look look;

	for (int depth = 0; depth < PROOF_FRAMES && hotspot_is_code(&walk->vm->process, at.pc); depth++) {
		size_t i = 0;

		walk->is_past_copy = false;
		look_at(walk, at, true, &look);
		if (!look.may_call_java && (is_called_by_java || !hotspot_frame_is_method(&look.frame)))
			return walk->is_past_copy && depth;
		while (i < look.count && (look.choices[i].sp <= at.sp || !may_be_caller(&look, look.choices[i])))
			i++;
		if (i == look.count)
			return walk->is_past_copy && depth;
		if (look.may_return_to_native)
			return true;
		at = look.choices[i];
		is_called_by_java = hotspot_frame_is_method(&look.frame);
	}
	return hotspot_is_code(&walk->vm->process, at.pc);
}

/* The JVM calls a few of its stubs itself. */
static bool find_native_caller(struct look *look, struct hotspot_position *ret)
{
	struct hotspot_walk *walk = look->walk;

	look->count = 0;
	offer_no_frame(look);
	offer_link(look);
	for (size_t i = 0; i < look->count && walk->is_native_code; i++) {
		if (walk->is_native_code(walk, look->choices[i].pc)) {
			*ret = look->choices[i];
			return true;
		}
	}
	return false;
}

/* Adds to `is_past_copy`. */
static bool choose_caller(const struct look *look, bool at_return, bool *is_past_copy, struct hotspot_position *ret)
{
	struct hotspot_walk *walk = look->walk;

	for (size_t i = 0; i < look->count; i++) {
		struct hotspot_position caller = look->choices[i];
		if (caller.sp < look->at.sp + at_return || !may_be_caller(look, caller))
			continue;
		if (look->is_sure || !hotspot_is_code(&walk->vm->process, caller.pc) ||
		    hotspot_is_sound(walk, caller, hotspot_frame_is_method(&look->frame))) {
			*ret = caller;
			return true;
		}
		*is_past_copy |= walk->is_past_copy;
	}
	return false;
}

/* If the frame has registers saved below it, that leaves one choice. */
static bool offer_slow_path(struct look *look)
{
	struct hotspot_walk *walk = look->walk;
	const struct hotspot_note *note = &look->frame.note;
	bool may_have = look->frame.kind == HOTSPOT_FRAME_COMPILED && !look->is_sure && walk->count_pushed;

	uint64_t pushed = may_have ? walk->count_pushed(walk, note) : 0;
	if (!pushed)
		return false;
	look->count = 0;
	offer_frame_end(look, look->at.sp + pushed + note->size * WORD);
	return true;
}

bool hotspot_step(struct hotspot_walk *walk, struct hotspot_position at, bool at_return,
		  struct hotspot_frame *ret_frame, struct hotspot_position *ret_caller)
{
	struct look look;

	walk->is_past_copy = false;
	look_at(walk, at, at_return, &look);
	*ret_frame = look.frame;
	if (at_return)
		offer_slow_path(&look);

	/* A leaf may be at any address, so its code is read only as a last resort. */
	bool is_past_copy = walk->is_past_copy;
	if (choose_caller(&look, at_return, &is_past_copy, ret_caller) ||
	    (!at_return && offer_slow_path(&look) && choose_caller(&look, at_return, &is_past_copy, ret_caller)))
		return true;
	walk->is_past_copy = is_past_copy;
	return !at_return && !is_past_copy && look.frame.kind == HOTSPOT_FRAME_STUB &&
	       find_native_caller(&look, ret_caller);
}
