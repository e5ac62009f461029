/* A round trip to the helper costs more than a few dozen rules do, so the rules of .eh_frame come by the block of code.
 * Those from other sources come one address at a time. */

#include <elf.h>

#include "machine/rule.h"
#include "object/handle.h"

#define MIN_STALE_ENTRIES 1024

enum topic {
	TOPIC_BLOCK,
	TOPIC_INSTRUCTION,
	TOPIC_RETURN,
	TOPIC_START,
};

struct key {
	uint64_t object : 62;
	uint64_t topic : 2;
	uint64_t offset;
};

struct cached_block {
	struct wire_block calls;
	uint32_t first_row;
	uint32_t row_count;
};

void rule_cache_init(struct rule_cache *cache)
{
	*cache = (struct rule_cache){
		.blocks = TABLE_OF(struct key, struct cached_block),
		.answers = TABLE_OF(struct key, uint32_t),
	};
}

void rule_cache_release(struct rule_cache *cache)
{
	intern_release(&cache->rules);
	table_release(&cache->blocks);
	table_release(&cache->answers);
	free(cache->rows.items);
	rule_cache_init(cache);
}

size_t rule_cache_bytes(const struct rule_cache *cache)
{
	return intern_bytes(&cache->rules) + table_bytes(&cache->blocks) + table_bytes(&cache->answers) +
	       cache->rows.capacity * sizeof(struct cached_row);
}

static bool is_mostly_stale(const struct rule_cache *cache)
{
	return cache->stale_entries > MAX(MIN_STALE_ENTRIES, (cache->blocks.count + cache->answers.count) / 2);
}

/* A cache that is full or stale starts again: what is hot comes back at once, and the rest does not. */
static int ask(struct object *object, struct call *call)
{
	struct objects *objects = object->objects;

	if (!object->failure &&
	    (rule_cache_bytes(&objects->cache) > objects->options.rule_bytes || is_mostly_stale(&objects->cache)))
		rule_cache_release(&objects->cache);
	object->cached_entries++;
	return object_ask(object, call);
}

static int take_rule(struct object *object, struct reader *reply, size_t size, uint32_t *ret_id)
{
	struct rule rule;

	if (size > sizeof(rule) || !wire_take(reply, &rule, size) || !rule_is_valid(&rule, size))
		return object_fail(object, -EPROTO);
	return intern_add(&object->objects->cache.rules, &rule, size, ret_id);
}

static int fetch_block(struct object *object, const struct key *key, const struct cached_block **ret)
{
	struct rule_cache *cache = &object->objects->cache;
	struct call call = { .request = { .type = WIRE_BLOCK, .argument = key->offset } };

	int err = ask(object, &call);
	if (err < 0)
		return err;

	struct cached_block block = { .first_row = cache->rows.count };
	wire_take(&call.reply, &block.calls, sizeof(block.calls));
	for (struct wire_row row; wire_take(&call.reply, &row, sizeof(row)); block.row_count++) {
		uint32_t rule = 0;
		err = take_rule(object, &call.reply, row.rule_bytes, &rule);
		if (!err)
			err = ARRAY_PUSH(cache->rows, (struct cached_row){ row.start, row.end, rule });
		if (err)
			return err;
	}

	struct cached_block *slot = table_insert(&cache->blocks, key, NULL);
	if (!slot)
		return -ENOMEM;
	*slot = block;
	*ret = slot;
	return 0;
}

static const struct rule *find_in_block(const struct rule_cache *cache, const struct cached_block *block,
					size_t position, bool is_return)
{
	if (is_return && !(block->calls.call_ends[position / 8] & 1 << position % 8))
		return NULL;

	for (size_t low = block->first_row, high = low + block->row_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct cached_row *row = &cache->rows.items[middle];
		if (position < row->start)
			high = middle;
		else if (position >= row->end)
			low = middle + 1;
		else
			return intern_get(&cache->rules, row->rule);
	}
	return NULL;
}

static int remember(struct rule_cache *cache, const struct key *key, uint32_t answer)
{
	uint32_t *slot = table_insert(&cache->answers, key, NULL);
	if (!slot)
		return -ENOMEM;
	*slot = answer;
	return 0;
}

static int find_by_address(struct object *object, uint64_t offset, bool is_return, const struct rule **ret)
{
	struct rule_cache *cache = &object->objects->cache;
	struct key key = { object->id, is_return ? TOPIC_RETURN : TOPIC_INSTRUCTION, offset };
	const uint32_t *known = table_find(&cache->answers, &key);
	uint32_t rule = known ? *known : 0;

	if (!known) {
		struct call call = { .request = { .type = WIRE_RULE, .argument = offset },
				     .bytes = &is_return,
				     .size = sizeof(is_return) };
		int err = ask(object, &call);
		if (err >= 0)
			err = take_rule(object, &call.reply, reader_left(&call.reply), &rule);
		if (!err)
			err = remember(cache, &key, rule);
		if (err)
			return err;
	}
	*ret = intern_get(&cache->rules, rule);
	return 0;
}

int object_rule(struct object *object, uint64_t offset, bool is_return, const struct rule **ret)
{
	struct rule_cache *cache = &object->objects->cache;
	size_t position = offset % WIRE_BLOCK_BYTES;
	struct key key = { object->id, TOPIC_BLOCK, offset - position };

	/* Go has no .eh_frame, and on arm64 it is sure to be right only at calls. */
	if (object->outline.facts.is_go || (!is_return && object->outline.facts.machine == EM_AARCH64))
		return find_by_address(object, offset, is_return, ret);

	const struct cached_block *block = table_find(&cache->blocks, &key);
	int err = block ? 0 : fetch_block(object, &key, &block);
	if (err)
		return err;

	const struct rule *rule = find_in_block(cache, block, position, is_return);
	if (!rule)
		return find_by_address(object, offset, is_return, ret);
	*ret = rule;
	return 0;
}

bool object_is_start(struct object *object, uint64_t offset)
{
	struct key key = { object->id, TOPIC_START, offset };

	const uint32_t *known = table_find(&object->objects->cache.answers, &key);
	if (known)
		return *known;

	int status = ask(object, &(struct call){ .request = { .type = WIRE_IS_START, .argument = offset } });
	if (status >= 0)
		remember(&object->objects->cache, &key, status);
	return status > 0;
}
