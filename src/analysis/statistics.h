/* The little statistics that the reports rest on. */
#pragma once

#include <stddef.h>

/* Half of the 95% interval of a share that was seen in so many samples. */
double statistics_margin(double share, double samples);

/* The chance that Student's t exceeds this value. With no degrees of freedom, the normal distribution is used. */
double statistics_t_tail(double t, size_t degrees_of_freedom);

struct series {
	const double *values;
	size_t count;
};

double statistics_mean(struct series series);

/* The sum of squared distances from the mean. */
double statistics_scatter(struct series series);

/* The chance that `later` ranks this high against `earlier` if both come from one source (Mann and Whitney's U). */
double statistics_rank_tail(struct series earlier, struct series later);

/* Sorts the values. 0 if there are none. */
double statistics_median(double *values, size_t count);
