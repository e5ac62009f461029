/* Memory set aside for the few small allocations without which a window could not say what it has lost.
 * All other code does without what it cannot have, and counts the weight as [lost]. Safe from any thread. */
#pragma once

/* Sets aside, as far as there is memory, what has been spent. Call it at the start, and then now and again. */
void reserve_fill(void);

/* For WITH_RESERVE. */
void reserve_spend(unsigned attempt);

/* Evaluates the expression, which is not 0 if memory ran out, and again after giving up each piece of the reserve.
 * If all of it does not help, the program ends with a message, within a second. */
#define WITH_RESERVE(failure)                                                                                          \
	do {                                                                                                           \
		for (unsigned attempt_ = 0; (failure); attempt_++)                                                     \
			reserve_spend(attempt_);                                                                       \
	} while (0)
