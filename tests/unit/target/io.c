#include "target/io.h"

#include <errno.h>
#include <semaphore.h>

#include "unit.h"

static sem_t released, abandoned;

static int block(UNUSED void *data)
{
	return sem_wait(&released);
}

static int answer(UNUSED void *data)
{
	return -ENOENT;
}

static void abandon(UNUSED void *data)
{
	sem_post(&abandoned);
}

TEST(a_stuck_job_holds_up_only_its_own_process)
{
	CLEANUP(target_io_free) struct target_io *io = NULL;

	sem_init(&released, 0, 0);
	sem_init(&abandoned, 0, 0);
	assert_int_equal(target_io_new(NULL, &io), 0);
	assert_int_equal(target_io_run(io, &(struct target_job){ .pid = 1, .run = block, .abandon = abandon }),
			 -ETIMEDOUT);
	assert_int_equal(sem_trywait(&abandoned), -1);

	assert_int_equal(target_io_run(io, &(struct target_job){ .pid = 2, .run = answer, .abandon = abandon }),
			 -ENOENT);
	assert_int_equal(target_io_run(io, &(struct target_job){ .pid = 1, .run = answer, .abandon = abandon }),
			 -ETIMEDOUT);
	assert_int_equal(sem_trywait(&abandoned), 0);
	assert_int_equal(target_io_timeouts(io), 1);

	sem_post(&released);
	assert_int_equal(sem_wait(&abandoned), 0);
}

TEST(a_dead_mount_holds_up_a_few_workers_and_no_other_mount)
{
	CLEANUP(target_io_free) struct target_io *io = NULL;
	const uint64_t files = 300;

	sem_init(&released, 0, 0);
	sem_init(&abandoned, 0, 0);
	assert_int_equal(target_io_new(NULL, &io), 0);
	for (uint64_t inode = 1; inode <= files; inode++) {
		struct target_job job = { .inode = inode, .device = 7, .run = block, .abandon = abandon };
		assert_int_equal(target_io_run(io, &job), -ETIMEDOUT);
	}
	assert_int_equal(target_io_timeouts(io), 4);
	assert_int_equal(target_io_run(io, &(struct target_job){ .inode = 1, .device = 8, .run = answer }), -ENOENT);

	for (uint64_t i = 0; i < files; i++)
		sem_post(&released);
	for (uint64_t i = 0; i < files; i++)
		assert_int_equal(sem_wait(&abandoned), 0);
}

static void release(UNUSED void *context)
{
	sem_post(&released);
}

TEST(a_caller_gives_up_the_turn_while_it_waits)
{
	CLEANUP(target_io_free) struct target_io *io = NULL;
	struct turn turn;

	sem_init(&released, 0, 0);
	turn_init(&turn);
	turn.before_wait = release;
	assert_int_equal(target_io_new(&turn, &io), 0);
	turn_take(&turn);
	assert_int_equal(target_io_run(io, &(struct target_job){ .run = block, .abandon = abandon }), 0);
	assert_int_equal(pthread_mutex_trylock(&turn.lock), EBUSY);
	turn_give_up(&turn);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stuck_job_holds_up_only_its_own_process),
		cmocka_unit_test(a_dead_mount_holds_up_a_few_workers_and_no_other_mount),
		cmocka_unit_test(a_caller_gives_up_the_turn_while_it_waits),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
