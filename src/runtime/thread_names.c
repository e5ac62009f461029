/* Remembers the names that runtimes have for threads. A thread is most often renamed early in its life, so the longer
 * it has been known, the less often its name is read again. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/registry.h"

#define MIN_INTERVAL_NS NS_PER_SECOND
#define MAX_INTERVAL_NS (30 * NS_PER_SECOND)
#define MAX_CHARACTER_BYTES 4

/* Times are those of samples. */
struct known_thread {
	uint64_t first_ns;
	uint64_t next_read_ns;
	/* Later than this, the TID may be another thread's. */
	uint64_t expiry_ns;
	char name[RUNTIME_THREAD_NAME_BYTES];
};

/* A name that fills its room may have been cut inside a character. */
static void drop_cut_character(char name[RUNTIME_THREAD_NAME_BYTES])
{
	size_t length = strlen(name), whole = 0;
	uint32_t character;

	for (size_t bytes; (bytes = text_decode_utf8(name + whole, length - whole, &character));)
		whole += bytes;
	if (length == RUNTIME_THREAD_NAME_BYTES - 1 && length - whole < MAX_CHARACTER_BYTES)
		name[whole] = '\0';
}

static int ask_runtimes(struct runtime_process *owner, const struct runtime_sample *sample,
			char ret[RUNTIME_THREAD_NAME_BYTES])
{
	int err = -EAGAIN;

	for (EACH_INSTANCE(instance, owner))
		if (err == -EAGAIN && instance_ops(instance)->thread_name)
			err = instance_ops(instance)->thread_name(instance, sample, ret);
	return err;
}

static void refresh(struct runtime_process *owner, const struct runtime_sample *sample, struct known_thread *thread)
{
	char name[RUNTIME_THREAD_NAME_BYTES] = "";

	int err = ask_runtimes(owner, sample, name);
	if (err == -EAGAIN)
		return;

	thread->first_ns = thread->first_ns ?: sample->time_ns;
	uint64_t interval_ns = MIN(MAX(sample->time_ns - thread->first_ns, MIN_INTERVAL_NS), MAX_INTERVAL_NS);
	thread->next_read_ns = sample->time_ns + interval_ns;
	if (err)
		return;

	thread->expiry_ns = thread->next_read_ns + interval_ns;
	drop_cut_character(name);
	memcpy(thread->name, name, sizeof(name));
}

static bool names_threads(const struct runtime_process *owner)
{
	for (EACH_INSTANCE(instance, owner))
		if (instance_ops(instance)->thread_name)
			return true;
	return false;
}

uint64_t thread_names_find(struct runtime_process *owner, const struct runtime_sample *sample,
			   char ret[RUNTIME_THREAD_NAME_BYTES])
{
	if (!names_threads(owner))
		return 0;

	struct cache *cache = &owner->runtimes->cache;
	struct cache_key key = { .scope = owner->process->serial, .runtime = RUNTIME_NONE, .key = { { sample->tid } } };
	CLEANUP(cache_entry_drop) struct known_thread *known = cache_find(cache, &key);
	struct known_thread thread = known ? *known : (struct known_thread){ 0 };

	if (sample->time_ns >= thread.next_read_ns)
		refresh(owner, sample, &thread);
	if ((sample->wait_start_ns ?: sample->time_ns) < thread.expiry_ns)
		memcpy(ret, thread.name, sizeof(thread.name));

	if (!known && thread.first_ns) {
		known = cache_entry_new(sizeof(*known));
		if (known)
			cache_put(cache, &key, known);
	}
	if (known)
		*known = thread;
	return thread.first_ns ? thread.next_read_ns : sample->time_ns + MIN_INTERVAL_NS;
}
