#include "pipeline/unwinders.h"

#include <stdatomic.h>

#include "base/thread.h"

/* Few enough that a thread which is preempted keeps the others waiting for little. */
#define STACKS_AT_A_TIME 16

struct unwinder {
	struct unwinders *pool;
	pthread_t thread;
	struct unwind_result scratch;
};

struct unwinders {
	const struct resolver *resolver;
	size_t wanted_count;
	/* The first is the caller's, and has no thread. */
	struct unwinder *members[MAX_UNWINDERS];
	size_t count;

	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t is_done;
	const struct unwinding *work;
	size_t work_count;
	atomic_size_t next;
	size_t busy_count;
	bool is_stopping;
};

static void work_through(struct unwinder *unwinder)
{
	struct unwinders *pool = unwinder->pool;

	for (size_t first; (first = atomic_fetch_add(&pool->next, STACKS_AT_A_TIME)) < pool->work_count;) {
		for (size_t i = first; i < MIN(first + STACKS_AT_A_TIME, pool->work_count); i++) {
			const struct unwinding *one = &pool->work[i];
			*one->result = early_unwind_make(pool->resolver, &one->view, one->stack, &unwinder->scratch);
		}
	}
}

static void *serve(void *argument)
{
	struct unwinder *unwinder = argument;
	struct unwinders *pool = unwinder->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->is_stopping) {
		if (pool->next >= pool->work_count) {
			pthread_cond_wait(&pool->has_work, &pool->lock);
			continue;
		}
		pool->busy_count++;
		pthread_mutex_unlock(&pool->lock);
		work_through(unwinder);
		pthread_mutex_lock(&pool->lock);
		if (!--pool->busy_count)
			pthread_cond_signal(&pool->is_done);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static bool add_member(struct unwinders *pool)
{
	CLEANUP(free) struct unwinder *unwinder = malloc(sizeof(*unwinder));
	if (!unwinder)
		return false;

	unwinder->pool = pool;
	if (pool->count && thread_start(&unwinder->thread, "unwinder", serve, unwinder))
		return false;
	pool->members[pool->count++] = TAKE(unwinder);
	return true;
}

int unwinders_new(const struct resolver *resolver, size_t count, struct unwinders **ret)
{
	struct unwinders *pool = malloc(sizeof(*pool));
	if (!pool)
		return -ENOMEM;

	*pool = (struct unwinders){
		.resolver = resolver,
		.wanted_count = MIN(count, MAX_UNWINDERS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_work = PTHREAD_COND_INITIALIZER,
		.is_done = PTHREAD_COND_INITIALIZER,
	};
	*ret = pool;
	return 0;
}

void unwinders_free(struct unwinders *unwinders)
{
	if (!unwinders)
		return;

	pthread_mutex_lock(&unwinders->lock);
	unwinders->is_stopping = true;
	pthread_cond_broadcast(&unwinders->has_work);
	pthread_mutex_unlock(&unwinders->lock);
	for (size_t i = 0; i < unwinders->count; i++) {
		if (i)
			pthread_join(unwinders->members[i]->thread, NULL);
		free(unwinders->members[i]);
	}
	free(unwinders);
}

void unwinders_run(struct unwinders *unwinders, const struct unwinding *work, size_t count)
{
	while (unwinders->count < unwinders->wanted_count && add_member(unwinders))
		continue;
	if (!unwinders->count)
		return;

	objects_freeze(unwinders->resolver->objects, true);
	pthread_mutex_lock(&unwinders->lock);
	unwinders->work = work;
	unwinders->work_count = count;
	unwinders->next = 0;
	pthread_cond_broadcast(&unwinders->has_work);
	pthread_mutex_unlock(&unwinders->lock);

	work_through(unwinders->members[0]);

	pthread_mutex_lock(&unwinders->lock);
	while (unwinders->busy_count)
		pthread_cond_wait(&unwinders->is_done, &unwinders->lock);
	pthread_mutex_unlock(&unwinders->lock);
	objects_freeze(unwinders->resolver->objects, false);
}
