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
	assert_int_equal(target_io_new(&io), 0);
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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_stuck_job_holds_up_only_its_own_process) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
