/* The names of runtime frames. A runtime is asked once for each key. */
#include <string.h>

#include "runtime/registry.h"

/* Frames that are inlined deeper than this are left out, but for the outermost. */
#define MAX_FRAMES 64
#define MAX_TEXT_BYTES 2100

struct runtime_namer {
	bool lines;
	bool is_provisional;
	int error;
	size_t count;
	/* For each frame, its line and where its function and its file begin in the text. */
	struct namer_frame {
		uint32_t function;
		uint32_t file;
		uint32_t line;
	} frames[MAX_FRAMES];
	ARRAY(char) text;
};

static uint32_t add_text(struct runtime_namer *namer, const char *text)
{
	size_t start = namer->text.count, length = strnlen(text, MAX_TEXT_BYTES);

	if (ARRAY_RESERVE(namer->text, length + 1)) {
		namer->error = -ENOMEM;
		return 0;
	}
	memcpy(namer->text.items + start, text, length);
	namer->text.items[start + length] = '\0';
	namer->text.count += length + 1;
	return start;
}

void runtime_namer_add(struct runtime_namer *namer, const char *function, const char *file, uint32_t line)
{
	if (namer->count == MAX_FRAMES)
		namer->text.count = namer->frames[--namer->count].function;

	struct namer_frame *frame = &namer->frames[namer->count++];
	frame->function = add_text(namer, function);
	frame->file = add_text(namer, namer->lines && file ? file : "");
	frame->line = namer->lines ? line : 0;
}

void runtime_namer_set_provisional(struct runtime_namer *namer)
{
	namer->is_provisional = true;
}

static struct runtime_names *finish(const struct runtime_namer *namer)
{
	struct runtime_names *names =
		cache_entry_new(sizeof(*names) + namer->count * sizeof(struct frame) + namer->text.count);
	if (!names)
		return NULL;

	const char *text = memcpy(names->frames + namer->count, namer->text.items, namer->text.count);
	uint64_t hashes[] = { hash_bytes(text, namer->text.count),
			      hash_bytes(namer->frames, namer->count * sizeof(*namer->frames)) };
	names->hash = hash_bytes(hashes, sizeof(hashes));
	names->count = namer->count;
	for (size_t i = 0; i < namer->count; i++) {
		struct namer_frame frame = namer->frames[namer->count - 1 - i];
		names->frames[i] = (struct frame){ .name = text + frame.function,
						   .type = i ? FRAME_INLINED : FRAME_JIT,
						   .line = frame.line,
						   .file = text + frame.file };
	}
	return names;
}

static int ask_runtime(struct runtime_instance *instance, const struct cache_key *key, const void *context,
		       struct runtime_stack *stack, struct runtime_names **ret)
{
	struct runtime_namer namer = { .lines = instance->options->lines };

	instance_ops(instance)->name(instance, &key->key, context, &namer);
	*ret = namer.count && !namer.error ? finish(&namer) : NULL;
	free(namer.text.items);
	if (!*ret)
		return namer.count ? -ENOMEM : -ENOENT;

	stack->may_vary |= namer.is_provisional;
	if (!namer.is_provisional)
		cache_put(&instance->owner->runtimes->cache, key, *ret);
	return 0;
}

int runtime_stack_add_key(struct runtime_stack *stack, struct runtime_instance *instance,
			  const struct unwind_frame *native, const struct runtime_key *key, const void *context)
{
	struct cache_key full = { instance->scope, instance->id, true, *key };
	CLEANUP(cache_entry_drop) struct runtime_names *names = cache_find(&instance->owner->runtimes->cache, &full);

	int err = names ? 0 : ask_runtime(instance, &full, context, stack, &names);
	return err ?: runtime_stack_add_copy(stack, &(struct runtime_frame){ .native = native, .names = names });
}

void *runtime_recall(const struct runtime_instance *instance, const struct runtime_key *key)
{
	return cache_find(&instance->owner->runtimes->cache,
			  &(struct cache_key){ instance->scope, instance->id, false, *key });
}

void runtime_remember(const struct runtime_instance *instance, const struct runtime_key *key, void *entry)
{
	cache_put(&instance->owner->runtimes->cache, &(struct cache_key){ instance->scope, instance->id, false, *key },
		  entry);
}
