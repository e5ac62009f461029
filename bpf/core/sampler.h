/* Sampling by weight. Amounts are laid end to end; in each successive step of that, one uniform point is drawn and
 * the whole step is charged to the amount that covers it. A thread's total is so right to within one step, and
 * small amounts are sampled by their size. A fixed stride would alias with periodic loops. */
#pragma once

#include "core/state.h"

static __always_inline __u64 sampler_advance(struct sampler *sampler, __u64 amount)
{
	__u64 from = sampler->position;

	sampler->position = from + amount;
	return from <= sampler->point && sampler->point < from + amount ? sampler->step : 0;
}

#define BURST_NS (NS_PER_SECOND / 10)

/* The daemon adjusts the steps a few times a second, which is too slow to keep a sudden storm from filling the ring. */
static __always_inline void sampler_brake(enum stack_source source, __u64 now_ns)
{
	struct processor *processor = this_processor();
	if (!processor)
		return;

	bool is_storm = ++processor->burst_stacks > controls.burst_stacks;
	if (is_storm && controls.step[source] <= MAX_STEP / 2)
		controls.step[source] *= 2;
	if (is_storm || now_ns - processor->burst_start_ns > BURST_NS) {
		processor->burst_start_ns = now_ns;
		processor->burst_stacks = 0;
	}
}

/* What to charge for `amount`: itself if it is a step or more, else nothing or whole steps. */
static __always_inline __u64 sampler_charge(struct sampler *sampler, __u64 amount, __u64 step)
{
	if (amount >= step)
		return amount;

	__u64 left = sampler->step - sampler->position;
	if (amount < left)
		return sampler_advance(sampler, amount);

	__u64 charge = sampler_advance(sampler, left);
	sampler->step = step;
	sampler->position = 0;
	sampler->point = ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % step;
	return charge + sampler_advance(sampler, amount - left);
}

/* A sampled wait stands for as many of its own length as fit in its weight. Rounding at random keeps that unbiased. */
static __always_inline struct wait_figures wait_figures_of(__u64 charge_ns, __u64 sampled_ns, __u64 part_ns)
{
	const __u64 most = (__u32)~0u;

	if (!charge_ns || !sampled_ns)
		return (struct wait_figures){ 0 };

	__u64 waits = (charge_ns + bpf_get_prandom_u32() % sampled_ns) / sampled_ns, part_us = part_ns / NS_PER_US;
	return (struct wait_figures){ waits < most ? waits : most, part_us < most ? part_us : most };
}
