/* A program has few return addresses, so each one's rule is asked for by itself. A sample may stop at any instruction,
 * so where samples keep coming, the rules of .eh_frame are asked for by the block of code. */

#include <elf.h>

#include "machine/rule.h"
#include "object/handle.h"

/* Real programs have a few thousand distinct rules at most. */
#define MAX_RULE_BYTES_PER_FILE (2 * MIB)

enum topic {
	TOPIC_INSTRUCTION,
	TOPIC_RETURN,
	TOPIC_START,
	/* An instruction in the block at this offset has been asked about. */
	TOPIC_BLOCK,
	TOPIC_COUNT,
};

struct answer {
	uint64_t used_at;
	union {
		const struct rule *rule;
		bool is_start;
	};
};

struct row {
	uint16_t start;
	uint16_t end;
	uint32_t rule;
};

struct block {
	uint64_t used_at;
	ARRAY(struct row) rows;
};

struct eviction {
	struct objects *objects;
	uint64_t before;
};

/* A table is about half empty. */
#define ANSWER_BYTES (2 * (sizeof(uint64_t) + sizeof(struct answer)))

static size_t block_bytes(const struct block *block)
{
	return 2 * sizeof(*block) + block->rows.capacity * sizeof(struct row);
}

static bool evict_block(UNUSED const void *key, void *value, void *context)
{
	const struct eviction *eviction = context;
	struct block *block = value;

	if (block->used_at >= eviction->before)
		return false;
	eviction->objects->cache_bytes -= block_bytes(block);
	free(block->rows.items);
	return true;
}

static bool evict_answer(UNUSED const void *key, void *value, void *context)
{
	const struct eviction *eviction = context;

	if (((struct answer *)value)->used_at >= eviction->before)
		return false;
	eviction->objects->cache_bytes -= ANSWER_BYTES;
	return true;
}

static void evict_before(struct object *object, uint64_t time)
{
	struct eviction eviction = { object->objects, time };
	struct rule_cache *cache = &object->cache;

	table_remove_if(&cache->blocks, evict_block, &eviction);
	table_remove_if(&cache->answers, evict_answer, &eviction);
	if (!cache->blocks.count)
		table_release(&cache->blocks);
	if (!cache->answers.count)
		table_release(&cache->answers);
}

/* Each round halves the age that an entry may have, counted in entries that were added after its last use. */
void rule_cache_evict(struct objects *objects, size_t max_bytes)
{
	uint64_t now = ++objects->cache_time;

	for (uint64_t age = max_bytes / ANSWER_BYTES; objects->cache_bytes > max_bytes; age /= 2)
		for (struct object *object = objects->first; object; object = object->next)
			evict_before(object, now - MIN(age, now));
}

void rule_cache_init(struct object *object)
{
	object->cache.blocks = TABLE_OF(uint64_t, struct block);
	object->cache.answers = TABLE_OF(uint64_t, struct answer);

	object->link = &object->objects->first;
	object->next = *object->link;
	if (object->next)
		object->next->link = &object->next;
	*object->link = object;
}

void rule_cache_release(struct object *object)
{
	evict_before(object, UINT64_MAX);
	intern_release(&object->cache.rules);

	*object->link = object->next;
	if (object->next)
		object->next->link = object->link;
}

/* Several threads may do this at once while the objects are frozen. */
static void mark_used(const struct object *object, uint64_t *used_at)
{
	if (__atomic_load_n(used_at, __ATOMIC_RELAXED) != object->objects->cache_time)
		__atomic_store_n(used_at, object->objects->cache_time, __ATOMIC_RELAXED);
}

/* Returns the time for the entry that is to be added. */
static uint64_t make_room(struct objects *objects)
{
	if (objects->cache_bytes > objects->options.rule_bytes)
		rule_cache_evict(objects, objects->options.rule_bytes / 4 * 3);
	return ++objects->cache_time;
}

static int take_rule(struct object *object, struct reader *reply, size_t size, uint32_t *ret_id)
{
	struct intern *rules = &object->cache.rules;
	struct rule rule;

	if (size > sizeof(rule) || !wire_take(reply, &rule, size) || !rule_is_valid(&rule, size))
		return object_fail(object, -EPROTO);
	if (intern_find(rules, &rule, size, ret_id))
		return 0;
	return intern_bytes(rules) > MAX_RULE_BYTES_PER_FILE ? -E2BIG : intern_add(rules, &rule, size, ret_id);
}

static int fetch_block(struct object *object, uint64_t offset, struct block **ret)
{
	struct call call = { .request = { .type = WIRE_BLOCK, .argument = offset } };
	bool is_new = false;

	int err = object_ask(object, &call);
	if (err < 0)
		return err;

	struct block block = { .used_at = make_room(object->objects) };
	err = 0;
	for (struct wire_row row; !err && wire_take(&call.reply, &row, sizeof(row));) {
		uint32_t rule = 0;
		err = take_rule(object, &call.reply, row.rule_bytes, &rule)
			      ?: ARRAY_PUSH(block.rows, (struct row){ row.start, row.end, rule });
	}

	/* Another thread may have fetched the same block meanwhile. */
	struct block *slot = err ? NULL : table_insert(&object->cache.blocks, &offset, &is_new);
	if (slot && is_new) {
		*slot = block;
		object->objects->cache_bytes += block_bytes(slot);
	} else {
		free(block.rows.items);
	}
	*ret = slot;
	return slot ? 0 : err ?: -ENOMEM;
}

static const struct rule *find_in_block(const struct rule_cache *cache, const struct block *block, size_t position)
{
	for (size_t low = 0, high = block->rows.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct row *row = &block->rows.items[middle];
		if (position < row->start)
			high = middle;
		else if (position >= row->end)
			low = middle + 1;
		else
			return intern_get(&cache->rules, row->rule);
	}
	return NULL;
}

/* Valid until the next blocking call. NULL if it is not known. */
static const struct answer *recall(const struct object *object, enum topic topic, uint64_t offset)
{
	struct answer *answer = table_find(&object->cache.answers, &(uint64_t){ offset * TOPIC_COUNT + topic });

	if (answer)
		mark_used(object, &answer->used_at);
	return answer;
}

static int remember(struct object *object, enum topic topic, uint64_t offset, struct answer answer)
{
	bool is_new = false;

	answer.used_at = make_room(object->objects);
	struct answer *slot =
		table_insert(&object->cache.answers, &(uint64_t){ offset * TOPIC_COUNT + topic }, &is_new);
	if (!slot)
		return -ENOMEM;
	*slot = answer;
	object->objects->cache_bytes += is_new ? ANSWER_BYTES : 0;
	return 0;
}

static int find_by_address(struct object *object, uint64_t offset, bool is_return, const struct rule **ret)
{
	enum topic topic = is_return ? TOPIC_RETURN : TOPIC_INSTRUCTION;
	const struct answer *known = recall(object, topic, offset);
	if (known) {
		*ret = known->rule;
		return 0;
	}

	struct call call = { .request = { .type = WIRE_RULE, .argument = offset },
			     .bytes = &is_return,
			     .size = sizeof(is_return) };
	uint32_t id = 0;
	int err = object_ask(object, &call);
	if (err >= 0)
		err = take_rule(object, &call.reply, reader_left(&call.reply), &id);
	if (err)
		return err;
	*ret = intern_get(&object->cache.rules, id);
	return remember(object, topic, offset, (struct answer){ .rule = *ret });
}

int object_rule(struct object *object, uint64_t offset, bool is_return, const struct rule **ret)
{
	const struct rule_cache *cache = &object->cache;
	size_t position = offset % WIRE_BLOCK_BYTES;
	uint64_t start = offset - position;

	/* Go has no .eh_frame, and on arm64 it is sure to be right only at calls. */
	if (is_return || object->outline.facts.is_go || object->outline.facts.machine == EM_AARCH64)
		return find_by_address(object, offset, is_return, ret);

	struct block *block = table_find(&cache->blocks, &start);
	const struct answer *known = block ? NULL : recall(object, TOPIC_INSTRUCTION, offset);
	if (known) {
		*ret = known->rule;
		return 0;
	}
	if (!block && !recall(object, TOPIC_BLOCK, start))
		return find_by_address(object, offset, false, ret)
			       ?: remember(object, TOPIC_BLOCK, start, (struct answer){ 0 });

	int err = block ? 0 : fetch_block(object, start, &block);
	if (err)
		return err;

	mark_used(object, &block->used_at);
	const struct rule *rule = find_in_block(cache, block, position);
	if (!rule)
		return find_by_address(object, offset, false, ret);
	*ret = rule;
	return 0;
}

bool object_is_start(struct object *object, uint64_t offset)
{
	const struct answer *known = recall(object, TOPIC_START, offset);
	if (known)
		return known->is_start;

	int status = object_ask(object, &(struct call){ .request = { .type = WIRE_IS_START, .argument = offset } });
	if (status >= 0)
		remember(object, TOPIC_START, offset, (struct answer){ .is_start = status });
	return status > 0;
}
