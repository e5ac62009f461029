#include "proc/access.h"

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
	CLEANUP(access_free) struct access *access = NULL;

	sem_init(&released, 0, 0);
	sem_init(&abandoned, 0, 0);
	assert_int_equal(access_new(&access), 0);
	assert_int_equal(access_run(access, &(struct access_job){ .pid = 1, .run = block, .abandon = abandon }),
			 -ETIMEDOUT);
	assert_int_equal(sem_trywait(&abandoned), -1);

	assert_int_equal(access_run(access, &(struct access_job){ .pid = 2, .run = answer, .abandon = abandon }),
			 -ENOENT);
	assert_int_equal(access_run(access, &(struct access_job){ .pid = 1, .run = answer, .abandon = abandon }),
			 -ETIMEDOUT);
	assert_int_equal(sem_trywait(&abandoned), 0);
	assert_int_equal(access_timeouts(access), 1);

	sem_post(&released);
	assert_int_equal(sem_wait(&abandoned), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_stuck_job_holds_up_only_its_own_process) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
