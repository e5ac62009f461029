#include "runtime/python/attributes.h"

#include <string.h>

#include "base/cleanup.h"

#define MAX_ATTRIBUTES 64
#define WORD sizeof(uint64_t)
#define TYPE_HAS_INLINE_VALUES (UINT64_C(1) << 2)
#define TYPE_IS_STRING (UINT64_C(1) << 28)
#define KEYS_ARE_GENERAL 0
#define MAX_INDEX_BITS 32

/* The keys of a dictionary, which the instances of a class often share. The values then lie apart, in the same order.
 */
struct attributes {
	uint64_t keys;
	uint64_t values; /* or 0 */
};

struct entries {
	uint64_t first_key;
	uint64_t stride;
	uint64_t count;
};

static uint8_t read_byte(struct target_reader *memory, uint64_t address)
{
	uint8_t byte = 0;
	return target_read(memory, address, &byte, sizeof(byte)) ? byte : 0;
}

static struct attributes of_dict(struct target_reader *memory, const struct python_version *version, uint64_t dict)
{
	uint64_t values = target_read_word(memory, dict + version->dict_values);
	return (struct attributes){ target_read_word(memory, dict + version->dict_keys),
				    values ? values + version->values_items : 0 };
}

static struct attributes find_attributes(struct target_reader *memory, const struct python_version *version,
					 uint64_t object)
{
	uint64_t type = target_read_word(memory, object + version->layout.object_type);
	if (version->attributes == PYTHON_ATTRIBUTES_IN_DICT)
		return of_dict(
			memory, version,
			target_read_word(memory, object + target_read_word(memory, type + version->type_dict_offset)));

	uint64_t dict = target_read_word(memory, object - version->dict_before_object), values = 0;
	if (version->attributes == PYTHON_ATTRIBUTES_DICT_OR_VALUES && dict % 2)
		values = dict + 1;
	else if (dict)
		return of_dict(memory, version, dict);
	else if (version->attributes == PYTHON_ATTRIBUTES_BEFORE_DICT)
		values = target_read_word(memory, object - version->dict_before_object - WORD);
	else if (target_read_word(memory, type + version->type_flags) & TYPE_HAS_INLINE_VALUES)
		values = object + target_read_word(memory, type + version->type_basic_size);

	if (!values)
		return (struct attributes){ 0 };
	return (struct attributes){ target_read_word(memory, type + version->type_cached_keys),
				    values + version->values_items };
}

/* An entry is a key and its value. A hash comes first, unless all the keys are strings in 3.11 or later. */
static struct entries find_entries(struct target_reader *memory, const struct python_version *version, uint64_t keys)
{
	struct python_old_dict_keys old;
	if (version->attributes == PYTHON_ATTRIBUTES_IN_DICT) {
		if (!target_read(memory, keys, &old, sizeof(old)))
			return (struct entries){ 0 };
		return (struct entries){ keys + python_old_entries_offset(&old) + WORD, 3 * WORD, old.entry_count };
	}

	uint64_t hash_bytes = read_byte(memory, keys + version->keys_kind) == KEYS_ARE_GENERAL ? WORD : 0;
	uint64_t index_bytes = UINT64_C(1) << read_byte(memory, keys + version->keys_index_bits) % MAX_INDEX_BITS;
	return (struct entries){ keys + version->keys_index + index_bytes + hash_bytes, hash_bytes + 2 * WORD,
				 target_read_word(memory, keys + version->keys_entry_count) };
}

bool python_read_text_attribute(struct target_reader *memory, const struct python_process *process,
				const struct python_version *version, uint64_t object, const char *name,
				struct python_text *ret)
{
	struct attributes attributes = find_attributes(memory, version, object);
	struct entries entries =
		attributes.keys ? find_entries(memory, version, attributes.keys) : (struct entries){ 0 };

	for (uint64_t i = 0; i < MIN(entries.count, MAX_ATTRIBUTES); i++) {
		uint64_t key_at = entries.first_key + i * entries.stride;
		struct python_text key;
		if (!python_read_string(memory, process, target_read_word(memory, key_at), &key) ||
		    strcmp(key.utf8, name) != 0)
			continue;

		uint64_t value =
			target_read_word(memory, attributes.values ? attributes.values + i * WORD : key_at + WORD);
		uint64_t type = target_read_word(memory, value + version->layout.object_type);
		return (target_read_word(memory, type + version->type_flags) & TYPE_IS_STRING) &&
		       python_read_string(memory, process, value, ret);
	}
	return false;
}
