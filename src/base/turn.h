/* The one lock over the daemon's state, by which several threads take turns at it. A thread gives the turn up only
 * inside a call that waits for a target or the helper, so all other code can be written as if there were one thread.
 * A NULL turn serves a program that really has one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct turn {
	pthread_mutex_t lock;
	/* How many threads are waiting to take it. */
	atomic_uint wanted_by;
	/* For turn_wait(). */
	pthread_mutex_t news_lock;
	/* When the holder took the turn, or began its present piece of work. */
	uint64_t began_ns;
	/* Called by a holder that is about to wait, so that another thread can go on in its place. */
	void (*before_wait)(void *context);
	void *context;

	/* All the time that work has cost, in CPU time or blocked. Time in a run queue is nobody's fault, and is left
	 * out. */
	atomic_uint_fast64_t spent_ns;
	/* Once set, every wait is given up. */
	atomic_bool is_ending;
};

void turn_init(struct turn *turn);

void turn_take(struct turn *turn);
void turn_give_up(struct turn *turn);

/* How much longer the holder may wait without giving the turn up. Most answers come sooner than another thread could
 * be woken. */
uint64_t turn_time_left_ns(const struct turn *turn);

/* A recent time, no earlier than the start of the holder's work. It costs less than a reading of the clock. */
uint64_t turn_now_ns(const struct turn *turn);

/* Gives the turn up until turn_announce() with the same `news`, or for at most the timeout. */
void turn_wait(struct turn *turn, pthread_cond_t *news, uint64_t timeout_ns);
void turn_announce(struct turn *turn, pthread_cond_t *news);

/* These two need not hold the turn. */
void turn_spend(struct turn *turn, uint64_t time_ns);
bool turn_is_ending(struct turn *turn);
