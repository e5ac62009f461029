#include "analysis/statistics.h"

#include <math.h>
#include <stdlib.h>

#define Z_95 1.959964

/* Wilson's interval, which unlike the usual one does not shrink to nothing at 0 and 100%. */
double statistics_margin(double share, double samples)
{
	double z_squared = Z_95 * Z_95;
	return Z_95 * sqrt(samples * share * (1 - share) + z_squared / 4) / (samples + z_squared);
}

static double normal_tail(double z)
{
	return erfc(z / M_SQRT2) / 2;
}

/* For whole degrees of freedom the distribution is a finite sum of powers of a cosine. */
double statistics_t_tail(double t, size_t degrees_of_freedom)
{
	if (!degrees_of_freedom)
		return normal_tail(t);

	size_t odd = degrees_of_freedom % 2;
	double angle = atan(t / sqrt((double)degrees_of_freedom)), cosine = cos(angle);
	double term = odd ? cosine : 1, sum = 0;
	for (size_t power = odd; power + 2 <= degrees_of_freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	double inside = odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
	return fmax((1 - inside) / 2, 0);
}

double statistics_mean(struct series series)
{
	double sum = 0;

	for (size_t i = 0; i < series.count; i++)
		sum += series.values[i];
	return sum / (double)series.count;
}

double statistics_scatter(struct series series)
{
	double mean = statistics_mean(series), sum = 0;

	for (size_t i = 0; i < series.count; i++)
		sum += (series.values[i] - mean) * (series.values[i] - mean);
	return sum;
}

double statistics_rank_tail(struct series earlier, struct series later)
{
	double pairs = (double)earlier.count * (double)later.count, wins = 0;

	for (size_t i = 0; i < earlier.count; i++)
		for (size_t j = 0; j < later.count; j++)
			wins += later.values[j] == earlier.values[i] ? 0.5 : later.values[j] > earlier.values[i];
	return normal_tail((wins - pairs / 2 - 0.5) / sqrt(pairs * (double)(earlier.count + later.count + 1) / 12));
}

static int compare_values(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

double statistics_median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_values);
	return count ? (values[count / 2] + values[(count - 1) / 2]) / 2 : 0;
}
