#include "helper/rules/rule_finder.h"

#include <string.h>

#include "helper/elf/go.h"
#include "helper/rules/binding.h"
#include "helper/rules/cfi.h"
#include "helper/rules/convention.h"
#include "helper/rules/inference.h"
#include "helper/rules/start.h"

#define V8_SYMBOL "_ZN2v87Isolate10GetCurrentEv"
#define MAX_PROLOGUE_BYTES 128

struct rule_finder {
	const struct image *image;
	struct names *names;
	struct fde_index fdes;
	struct cfi eh_frame;
	struct cfi debug_frame;
	bool opened_debug_frame;
	bool looked_for_v8;
	bool has_v8;
	bool knows_convention;
	bool keeps_frame_pointers;
};

int rule_finder_new(const struct image *image, struct names *names, struct rule_finder **ret)
{
	CLEANUP(rule_finder_free) struct rule_finder *finder = calloc(1, sizeof(*finder));
	if (!finder)
		return -ENOMEM;

	finder->image = image;
	finder->names = names;
	int err = fde_index_init(&finder->fdes, image);
	if (err)
		return err;
	cfi_open_eh_frame(&finder->eh_frame, image->elf);

	*ret = TAKE(finder);
	return 0;
}

void rule_finder_free(struct rule_finder *finder)
{
	if (!finder)
		return;
	fde_index_release(&finder->fdes);
	cfi_release(&finder->eh_frame);
	cfi_release(&finder->debug_frame);
	free(finder);
}

const struct fde_index *rule_finder_fdes(const struct rule_finder *finder)
{
	return &finder->fdes;
}

/* In a function that realigns its stack, GCC's table finds the saved frame pointer through the frame pointer even
 * after that has been restored. */
static const struct rule_step *find_doubtful_step(const struct machine *machine, const struct rule *rule)
{
	const struct rule_step *step = rule_find_step(rule, machine->fp);
	return step && step->base == machine->fp && rule->cfa.base != RULE_EXPRESSION ? step : NULL;
}

bool rule_finder_row(const struct rule_finder *finder, uint64_t address, struct rule *ret, uint64_t *ret_end)
{
	struct fde_range range;

	*ret_end = UINT64_MAX;
	if (!finder->image->machine || !fde_index_from(&finder->fdes, address, &range))
		return false;
	if (range.start > address) {
		*ret_end = range.start;
		return false;
	}
	if (!cfi_find(&finder->eh_frame, finder->image->machine, address, ret, ret_end) || *ret_end <= address) {
		*ret_end = range.end;
		return false;
	}
	binding_mend_row(finder->image->machine, ret);
	return !find_doubtful_step(finder->image->machine, ret);
}

static bool find_in(const struct rule_finder *finder, const struct cfi *cfi, uint64_t address, struct rule *ret)
{
	uint64_t end;

	if (!cfi_find(cfi, finder->image->machine, address, ret, &end))
		return false;

	const struct rule_step *step = find_doubtful_step(finder->image->machine, ret);
	if (step && !infer_frame_is_linked(finder->image, address)) {
		ret->steps[step - ret->steps].loads = false;
		ret->flags &= ~RULE_FRAME_POINTER;
	}
	return true;
}

static bool find_in_debug_frame(struct rule_finder *finder, uint64_t address, struct rule *ret)
{
	if (!finder->opened_debug_frame) {
		finder->opened_debug_frame = true;
		cfi_open_debug_frame(&finder->debug_frame, finder->image->elf);
		if (!finder->debug_frame.bytes && names_debug_elf(finder->names))
			cfi_open_debug_frame(&finder->debug_frame, names_debug_elf(finder->names));
	}
	return find_in(finder, &finder->debug_frame, address, ret);
}

/* A table with a frame from its first instruction on is a cold part's, unless the code goes on to make that frame. */
static bool begins_without_frame(const struct rule_finder *finder, struct fde_range function)
{
	struct instruction instruction;
	struct rule rule, traced;
	uint64_t address = function.start;

	if (!find_in(finder, &finder->eh_frame, function.start, &rule) || rule.kind != RULE_STEPS)
		return false;
	if (!rule.cfa.operand)
		return true;

	while (address - function.start < MAX_PROLOGUE_BYTES && image_decode(finder->image, address, &instruction) &&
	       instruction.flow == FLOW_NEXT)
		address += instruction.size;
	return infer_near_start(&finder->fdes, function, address, &traced) && traced.cfa.base == rule.cfa.base &&
	       traced.cfa.operand == rule.cfa.operand;
}

/* On arm64, tables say where the frame pointer is saved but not when it is set, and those of LLVM before 15 leave out
 * prologues and epilogues altogether. There the instructions know better. */
static void correct_edges(const struct rule_finder *finder, uint64_t address, struct rule *rule)
{
	struct fde_range function;
	struct rule traced;

	if (rule->kind != RULE_STEPS || rule->flags & RULE_INTERRUPTS)
		return;
	if (!infer_frame_is_linked(finder->image, address))
		rule->flags &= ~RULE_FRAME_POINTER;
	if (!fde_index_at(&finder->fdes, address, &function))
		return;

	if (begins_without_frame(finder, function) && infer_near_start(&finder->fdes, function, address, &traced)) {
		*rule = traced;
	} else if (infer_near_return(&finder->fdes, function, address, &traced)) {
		traced.flags = rule_find_step(&traced, finder->image->machine->fp) ? rule->flags : 0;
		*rule = traced;
	}
}

enum go_role {
	GO_PLAIN,
	GO_SCHEDULES,    /* leaves the goroutine behind, and starts afresh on the thread's own stack */
	GO_BORROWS,      /* runs a function on the thread's own stack, and comes back */
	GO_INJECTED,     /* a signal handler made it look as if it had been called */
	GO_TAKES_SIGNAL, /* a root to Go, but the kernel's signal frame is above it */
};

static enum go_role go_role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum go_role role;
	} roles[] = {
		{ "runtime.mcall", GO_SCHEDULES },       { "runtime.morestack", GO_SCHEDULES },
		{ "runtime.systemstack", GO_BORROWS },   { "runtime.asmcgocall", GO_BORROWS },
		{ "runtime.asyncPreempt", GO_INJECTED }, { "runtime.sigpanic", GO_INJECTED },
		{ "runtime.sigtramp", GO_TAKES_SIGNAL },
	};

	for (size_t i = 0; i < LENGTH(roles); i++)
		if (strcmp(function->name, roles[i].name) == 0)
			return roles[i].role;
	return GO_PLAIN;
}

/* The stack pointer says nothing in a function that switches stacks, but the frame pointer stays on the old one. */
static void go_switch_rule(const struct machine *machine, enum go_role role, bool linked, struct rule *ret)
{
	if (!linked && role != GO_BORROWS) {
		rule_reset(ret, RULE_STACK_SWITCH);
		return;
	}
	machine_frame_pointer_rule(machine, ret);
	if (!linked)
		ret->flags |= RULE_SKIPS_CALLER;
}

/* Even a function that switches stacks begins and ends on its caller's. */
static bool is_on_own_stack(const struct image *image, const struct go_function *function, uint64_t address,
			    bool is_return, bool making_frame)
{
	struct instruction instruction;

	return making_frame || address == function->start ||
	       (!is_return && image_decode(image, address, &instruction) && instruction.flow == FLOW_RETURN);
}

static bool find_in_go(const struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret)
{
	const struct machine *machine = finder->image->machine;
	const struct go_table *table = finder->image->outline.facts.is_go ? names_go_table(finder->names) : NULL;
	struct go_function function;
	uint32_t frame_bytes;

	if (!table || !machine->go_rule || !go_find_function(table, address, &function))
		return false;

	enum go_role role = go_role_of(&function);
	if ((function.top_frame && role != GO_TAKES_SIGNAL) || (role == GO_SCHEDULES && is_return)) {
		rule_reset(ret, RULE_ROOT);
		return true;
	}
	if (!go_frame_size(table, &function, address, &frame_bytes) || frame_bytes > INT32_MAX / 2)
		return false;

	bool linked = frame_bytes && (is_return || infer_frame_is_linked(finder->image, address));
	if (function.writes_sp &&
	    !is_on_own_stack(finder->image, &function, address, is_return, frame_bytes && !linked)) {
		go_switch_rule(machine, role, linked, ret);
		return true;
	}
	machine->go_rule(frame_bytes, linked, ret);
	ret->flags = (linked ? RULE_FRAME_POINTER : 0) | (role == GO_INJECTED ? RULE_INTERRUPTS : 0);
	return true;
}

static bool has_v8(struct rule_finder *finder)
{
	uint64_t address;

	if (!finder->looked_for_v8) {
		finder->looked_for_v8 = true;
		finder->has_v8 = !names_find_symbol(finder->names, V8_SYMBOL, &address, NULL);
	}
	return finder->has_v8;
}

static bool infer_from_symbol(const struct rule_finder *finder, uint64_t address, uint64_t next, struct rule *ret)
{
	struct names_frames found;
	uint64_t start;

	if (names_lookup(finder->names, address, &found) || !found.count || !found.function_start)
		return false;
	/* A cold part has its function's name, but is jumped to with a frame in place. */
	return !names_find_symbol(finder->names, found.frames[found.count - 1].function, &start, NULL) &&
	       start == found.function_start && infer_from_start(&finder->fdes, start, next, ret);
}

static bool infer_built_in(const struct rule_finder *finder, uint64_t address, struct rule *ret)
{
	struct names_frames found;

	return !names_lookup(finder->names, address, &found) && found.count && found.function_start &&
	       infer_generated(&finder->fdes, found.function_start, address, ret);
}

/* The last resort. A function that has made a call has a frame if all of its kind do; a leaf may have none. */
static void assume_convention(struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret)
{
	if (!TAKE_OR(finder->knows_convention, true))
		finder->keeps_frame_pointers = convention_keeps_frame_pointers(&finder->fdes, address);

	rule_reset(ret, finder->keeps_frame_pointers ? RULE_GENERATED : RULE_NONE);
	if (finder->keeps_frame_pointers && !is_return)
		ret->flags = RULE_MAY_LACK_FRAME;
}

static void infer(struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret)
{
	uint64_t next = address + is_return;

	/* V8's built-in functions come from its own compiler, and keep to no convention but the frame pointer. Most of
	 * their paths end in a jump to another, so a long search for a return seldom pays. */
	if (has_v8(finder) ? !is_return && infer_to_near_return(&finder->fdes, next, ret)
			   : infer_to_return(&finder->fdes, next, is_return, ret)) {
		if (!is_return && image_has_idiom(finder->image, next, IDIOM_AFTER_CLONE))
			ret->flags |= RULE_AFTER_CLONE;
	} else if (has_v8(finder)) {
		if (is_return ||
		    !(infer_built_in(finder, address, ret) || infer_to_return(&finder->fdes, next, false, ret)))
			rule_reset(ret, RULE_GENERATED);
	} else if (!infer_from_symbol(finder, address, next, ret) && !infer_from_prologue(&finder->fdes, next, ret)) {
		assume_convention(finder, address, is_return, ret);
	}
}

static bool is_in_signal_return(const struct image *image, uint64_t address, bool is_return)
{
	if (is_return)
		return image_has_idiom(image, address + 1, IDIOM_SIGNAL_RETURN);
	for (size_t done = 0; done <= image->machine->signal_return_bytes; done++)
		if (image_has_idiom(image, address - done, IDIOM_SIGNAL_RETURN))
			return true;
	return false;
}

static void find(struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret)
{
	/* On arm64, glibc's table marks an entry point as a root only from its second instruction. */
	bool is_entry = start_is_entry(finder->image, address), is_first = is_entry && address == finder->image->entry;

	if (!is_first &&
	    (find_in(finder, &finder->eh_frame, address, ret) || find_in_go(finder, address, is_return, ret)))
		return;
	if (is_entry || (is_return && start_is_musl(&finder->fdes, address + 1)))
		rule_reset(ret, RULE_ROOT);
	else if (!find_in_debug_frame(finder, address, ret))
		infer(finder, address, is_return, ret);
}

void rule_finder_rule(struct rule_finder *finder, uint64_t address, bool is_return, struct rule *ret)
{
	const struct image *image = finder->image;

	if (!image->machine) {
		rule_reset(ret, RULE_NONE);
		return;
	}

	bool after_no_call = is_return && !image->machine->follows_call(image_code(image, address + 1));
	if (is_in_signal_return(image, address, is_return)) {
		image->machine->signal_rule(ret);
		ret->flags = RULE_INTERRUPTS;
	} else if (after_no_call && (image_has_idiom(image, address + 1, IDIOM_CONTEXT_RETURN) ||
				     image_has_idiom(image, address + 1, IDIOM_FIBER_RETURN))) {
		rule_reset(ret, RULE_ROOT);
	} else if (is_return || !binding_find_rule(image, &finder->eh_frame, address, ret)) {
		find(finder, address, is_return, ret);
		if (!binding_mend_row(image->machine, ret) && image->machine->has_link_register && !is_return)
			correct_edges(finder, address, ret);
	}
	if (after_no_call)
		ret->flags |= RULE_AFTER_NO_CALL;
}
