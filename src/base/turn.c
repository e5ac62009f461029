#include "base/turn.h"

#include "base/cleanup.h"
#include "base/clock.h"

#define USUAL_WAIT_NS (2 * NS_PER_MS)
#define LONGEST_HOLD_NS (20 * NS_PER_MS)

void turn_init(struct turn *turn)
{
	*turn = (struct turn){ .lock = PTHREAD_MUTEX_INITIALIZER, .news_lock = PTHREAD_MUTEX_INITIALIZER };
}

void turn_take(struct turn *turn)
{
	if (!turn)
		return;
	turn->wanted_by++;
	pthread_mutex_lock(&turn->lock);
	turn->wanted_by--;
	turn->began_ns = clock_monotonic_ns();
}

void turn_give_up(struct turn *turn)
{
	if (!turn)
		return;
	if (turn->before_wait)
		turn->before_wait(turn->context);
	pthread_mutex_unlock(&turn->lock);
}

uint64_t turn_time_left_ns(const struct turn *turn)
{
	uint64_t held_ns = turn ? clock_monotonic_ns() - turn->began_ns : 0;

	return MIN(USUAL_WAIT_NS, LONGEST_HOLD_NS - MIN(LONGEST_HOLD_NS, held_ns));
}

uint64_t turn_now_ns(const struct turn *turn)
{
	return turn ? turn->began_ns : clock_monotonic_ns();
}

void turn_wait(struct turn *turn, pthread_cond_t *news, uint64_t timeout_ns)
{
	struct timespec deadline = clock_deadline(clock_monotonic_ns() + timeout_ns);

	if (!turn)
		return;
	pthread_mutex_lock(&turn->news_lock);
	turn_give_up(turn);
	pthread_cond_clockwait(news, &turn->news_lock, CLOCK_MONOTONIC, &deadline);
	pthread_mutex_unlock(&turn->news_lock);
	turn_take(turn);
}

void turn_announce(struct turn *turn, pthread_cond_t *news)
{
	if (!turn)
		return;
	pthread_mutex_lock(&turn->news_lock);
	pthread_cond_broadcast(news);
	pthread_mutex_unlock(&turn->news_lock);
}

void turn_spend(struct turn *turn, uint64_t time_ns)
{
	if (turn)
		turn->spent_ns += time_ns;
}

bool turn_is_ending(struct turn *turn)
{
	return turn && turn->is_ending;
}
