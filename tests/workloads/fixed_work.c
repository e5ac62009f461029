/* fixed_work [PERCENT]: does a set amount of arithmetic 5:3:2 in three functions, the first scaled by PERCENT.
 * Unlike a workload that watches a clock, it takes longer when the machine is slower. */
#include "workload.h"

#define ROUNDS 10
#define STEPS_PER_PART 1000000LL

static inline __attribute__((always_inline)) unsigned long long stir(unsigned long long value, long long steps)
{
	for (long long i = 0; i < steps; i++)
		value = (value ^ value >> 29) * 0x9e3779b97f4a7c15 + 1;
	return value;
}

FRAME unsigned long long hot(unsigned long long value, long long percent)
{
	return stir(value, 5 * STEPS_PER_PART * percent / 100);
}

FRAME unsigned long long warm(unsigned long long value)
{
	return stir(value, 3 * STEPS_PER_PART);
}

FRAME unsigned long long cool(unsigned long long value)
{
	return stir(value, 2 * STEPS_PER_PART);
}

int main(int argc, char **argv)
{
	unsigned long long value = 1;

	for (int i = 0; i < ROUNDS; i++)
		value = cool(warm(hot(value, argument(argc, argv, 1, 100))));
	return !value;
}
