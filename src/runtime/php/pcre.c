#include "runtime/php/pcre.h"

#include "base/text.h"
#include "runtime/cache.h"
#include "unwind/cursor.h"

/* The frame grows with the pattern's groups, by two words or more for each. */
#define MAX_FRAME_BYTES 2048

/* Whether the address is in the one function that calls compiled patterns. */
static bool is_in_matcher(struct runtime_instance *instance, struct unwind_code code, const struct object *php)
{
	if (!code.object ||
	    (code.object != php && !text_starts_with(text_base_name(object_name(code.object)), "libpcre2-8")))
		return false;

	struct runtime_key key = { { ((const struct mapping *)code.mapping)->module_id } };
	CLEANUP(cache_entry_drop) struct object_symbol *matcher = runtime_recall(instance, &key);
	if (!matcher) {
		matcher = cache_entry_new(sizeof(*matcher));
		if (!matcher)
			return false;
		if (object_find_symbol(code.object, code.object == php ? "php_pcre2_jit_match" : "pcre2_jit_match_8",
				       matcher))
			matcher->size = 0;
		runtime_remember(instance, &key, matcher);
	}
	return code.offset - matcher->offset < matcher->size;
}

/* The code has one frame, of a size that only its prologue tells. Its return address leads into the matcher. One from
 * an earlier match may be left on the stack too, and then neither is trusted. */
enum unwind_step php_pcre_step(struct runtime_instance *instance, const struct unwind_input *input,
			       const struct cursor *cursor, const struct object *php, struct unwind_caller *ret)
{
	const struct machine *machine = cursor->machine;
	uint64_t sp = cursor_value(cursor, machine->sp), found = 0;
	struct cursor quiet = *cursor;

	if (machine->has_link_register)
		return UNWIND_STEP_DECLINED;

	/* Reading past the copy here does not mean that a longer one is needed. */
	quiet.first_miss = NULL;
	for (uint64_t slot = sp; slot < sp + MAX_FRAME_BYTES; slot += machine->word_bytes) {
		if (!is_in_matcher(instance, input->find_code(cursor_word(&quiet, slot) - 1, input->context), php))
			continue;
		if (found)
			return UNWIND_STEP_DECLINED;
		found = slot;
	}
	if (!found)
		return UNWIND_STEP_DECLINED;

	*ret = (struct unwind_caller){ .pc = cursor_word(cursor, found), .sp = found + machine->word_bytes };
	return UNWIND_STEP_TAKEN;
}
