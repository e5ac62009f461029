/* What has been charged to one window, before it is named and made into profiles. */
#pragma once

#include <jansson.h>

#include "abi/records.h"
#include "account/window_events.h"
#include "resolve/stack_table.h"
#include "resolve/trace.h"

/* The labels of a sample. */
struct owner {
	uint32_t pid;
	uint32_t tid;
	uint64_t cgroup_id;
	char thread_name[RUNTIME_THREAD_NAME_BYTES];
	char process_name[NAME_BYTES];
	/* In the label texts of the stack table. */
	uint32_t cmdline;
	uint32_t unused;
};

struct entry {
	uint32_t owner;
	uint32_t second;
	uint32_t span;
	uint32_t user;
	uint32_t kernel;
	uint32_t lock;
	uint32_t waker_user;
	uint32_t waker_kernel;
	uint32_t waker_name;
	struct wait_cause cause;
	uint8_t kind;
	uint8_t state;
	uint8_t lock_type;
	/* For the wall kind's time on a CPU: the weight is a number of samples until the window closes. */
	bool is_sample_count;
};

/* As in struct sample. */
struct entry_sum {
	uint64_t weight;
	uint64_t waits;
	uint64_t longest_us;
};

enum weight_loss {
	LOST_RING_FULL = LOSS_RING_FULL,
	LOST_HOOK_MISSED = LOSS_HOOK_MISSED,
	LOST_MEMORY = LOSS_CAUSES,
	LOST_COUNT,
};

struct kind_figures {
	/* Weight that arose in the daemon, as that of waits clipped to the window does. */
	uint64_t taken;
	uint64_t lost[LOST_COUNT];
	uint64_t routes[ROUTE_COUNT];
	uint64_t ends[END_COUNT];
	/* A place to the number of stacks that ended there. */
	struct table blamed;
};

struct window_weights {
	/* Monotonic. end_ns is FOREVER until the next window is known. */
	uint64_t start_ns;
	uint64_t end_ns;
	uint8_t slot;
	int64_t wall_offset_ns;
	/* Past this, new stacks are counted as lost. */
	size_t max_bytes;
	bool keeps_time;
	/* The wall kind is off, and its entries are those of the running profile (see store/window.h). */
	bool keeps_running;

	struct stack_table *stacks;
	struct intern owners;
	/* struct entry to struct entry_sum. */
	struct table entries;
	/* A TID to its struct running. */
	struct table running;
	struct kind_figures figures[KIND_COUNT];
	/* They have a budget of their own. */
	struct window_events events;
};

struct charge {
	enum kind kind;
	const struct origin *origin;
	enum thread_state state;
	const struct trace *trace;
	/* Optional. */
	const struct trace *waker;
	bool is_sample_count;
	/* How many stacks it stands for. */
	uint32_t stacks;
	/* For a part of a wait: its cause, how many such parts began in it, and the whole length of the longest. */
	struct wait_cause cause;
	uint64_t waits;
	uint64_t longest_us;
};

int window_weights_new(const struct namers *namers, uint64_t start_ns, struct window_weights **ret);
void window_weights_free(struct window_weights *weights);
DEFINE_CLEANUP(struct window_weights *, window_weights_free)

size_t window_weights_bytes(const struct window_weights *weights);

/* Without its time. False if its trace is lost, or there is no memory. */
bool window_weights_make_entry(struct window_weights *weights, const struct charge *charge, struct entry *ret);

/* These cannot fail: weight for which there is no memory is counted as lost. */
void window_weights_charge(struct window_weights *weights, const struct charge *charge, uint64_t time_ns,
			   uint64_t weight);

/* Charges the microseconds between two times, to the seconds in which they fell. Returns how many. */
uint64_t window_weights_charge_span(struct window_weights *weights, const struct charge *charge, uint64_t from_ns,
				    uint64_t to_ns);

/* A thread's time on a CPU, which window_weights_spread_running() shares among its samples. */
void window_weights_add_running(struct window_weights *weights, const struct origin *origin, uint64_t microseconds);
void window_weights_spread_running(struct window_weights *weights);
