#include "pipeline/lanes.h"

#include <semaphore.h>

#include "base/clock.h"
#include "unit.h"

#define LANES 40
#define JOBS 2000

struct bench {
	struct turn turn;
	struct lanes *lanes;
	sem_t news;
	sem_t released;
	sem_t started;
	sem_t finished;
	size_t last_number[LANES];
	bool is_running[LANES];
	size_t faults;
};

struct test_job {
	struct job job;
	struct bench *bench;
	size_t lane;
	size_t number;
	/* It gives up the turn: for a moment, or until it is released. */
	bool pauses;
	bool blocks;
	bool has_run;
	int times_given_up;
};

static void run(struct job *job)
{
	struct test_job *own = (struct test_job *)job;
	struct bench *bench = own->bench;

	bench->faults += bench->is_running[own->lane] || own->number < bench->last_number[own->lane];
	bench->is_running[own->lane] = own->has_run = true;
	bench->last_number[own->lane] = own->number;
	if (own->pauses || own->blocks) {
		turn_give_up(&bench->turn);
		if (own->blocks && !sem_post(&bench->started))
			sem_wait(&bench->released);
		usleep(100);
		turn_take(&bench->turn);
	}
	bench->is_running[own->lane] = false;
}

static void give_up(struct job *job)
{
	((struct test_job *)job)->times_given_up++;
}

static void finish(struct job *job)
{
	sem_post(&((struct test_job *)job)->bench->finished);
}

static const struct job_type type = { run, give_up, finish };

static uint64_t step(UNUSED void *context)
{
	return NS_PER_SECOND;
}

static void await_news(UNUSED uint64_t timeout_ns, void *bench)
{
	sem_wait(&((struct bench *)bench)->news);
}

static int set_up(void **state)
{
	struct bench *bench = *state = calloc(1, sizeof(*bench));

	sem_init(&bench->news, 0, 0);
	sem_init(&bench->released, 0, 0);
	sem_init(&bench->started, 0, 0);
	sem_init(&bench->finished, 0, 0);
	turn_init(&bench->turn);
	turn_take(&bench->turn);
	int err = lanes_new(&bench->turn, &(struct lanes_hooks){ step, await_news, bench }, &bench->lanes)
			  ?: lanes_start(bench->lanes);
	turn_give_up(&bench->turn);
	return err;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	turn_take(&bench->turn);
	lanes_ask_to_stop(bench->lanes);
	turn_give_up(&bench->turn);
	sem_post(&bench->news);
	lanes_join(bench->lanes);
	lanes_free(bench->lanes);
	free(bench);
	return 0;
}

static void add(struct bench *bench, struct test_job *job)
{
	job->job.type = &type;
	job->bench = bench;
	turn_take(&bench->turn);
	lanes_add(bench->lanes, (struct lane_key){ LANE_PROCESS, job->lane }, &job->job);
	turn_give_up(&bench->turn);
	sem_post(&bench->news);
}

static void await_jobs(struct bench *bench, size_t count)
{
	while (count--)
		assert_int_equal(sem_wait(&bench->finished), 0);
}

TEST(the_jobs_of_a_lane_run_in_order_and_never_overlap)
{
	static struct test_job jobs[JOBS];
	struct bench *bench = *state;
	uint64_t seed = 3;

	for (size_t i = 0; i < JOBS; i++) {
		jobs[i] = (struct test_job){ .lane = next_random(&seed) % LANES,
					     .number = i,
					     .pauses = next_random(&seed) % 4 == 0 };
		add(bench, &jobs[i]);
	}
	await_jobs(bench, JOBS);
	for (size_t i = 0; i < JOBS; i++)
		assert_true(jobs[i].has_run);
	assert_int_equal(bench->faults, 0);
}

TEST(a_blocked_lane_holds_up_no_other_and_can_be_given_up)
{
	struct bench *bench = *state;
	struct test_job blocked = { .blocks = true }, behind = { 0 }, barred = { 0 }, after = { 0 };
	struct test_job other = { .lane = 1 };

	add(bench, &blocked);
	add(bench, &behind);
	assert_int_equal(sem_wait(&bench->started), 0);
	add(bench, &other);
	await_jobs(bench, 1);
	assert_true(other.has_run);

	turn_take(&bench->turn);
	assert_int_equal(lanes_oldest_ns(bench->lanes), blocked.job.added_ns);
	assert_int_equal(lanes_give_up_until(bench->lanes, lanes_serial(bench->lanes)), 2);
	turn_give_up(&bench->turn);
	add(bench, &barred);
	await_jobs(bench, 2);

	turn_take(&bench->turn);
	lanes_lift_bars(bench->lanes);
	turn_give_up(&bench->turn);
	add(bench, &after);
	sem_post(&bench->released);
	await_jobs(bench, 2);

	assert_true(after.has_run && !behind.has_run && !barred.has_run);
	assert_true(blocked.times_given_up == 1 && behind.times_given_up == 1 && barred.times_given_up == 1);
	assert_int_equal(other.times_given_up + after.times_given_up, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_jobs_of_a_lane_run_in_order_and_never_overlap, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_blocked_lane_holds_up_no_other_and_can_be_given_up, set_up,
						tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
