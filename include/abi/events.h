/* The small records that exist only to keep single events with their times. Both types are RECORD_EVENT. */
#pragma once

#include "abi/records.h"

/* A thread must use this much CPU time without blocking for that to be a run. */
#define MIN_RUN_NS 10000000

enum event_record_type {
	/* One of the samples or waits that a count in the kernel sums. */
	EVENT_RECORD_COUNTED_SAMPLE,
	EVENT_RECORD_COUNTED_WAIT,
	/* From here on they are struct thread_record. */
	EVENT_RECORD_RUN,
	/* A run that was still going on at a cut. It belongs to the window that ends there. */
	EVENT_RECORD_RUN_SO_FAR,
	EVENT_RECORD_BIRTH,
	EVENT_RECORD_EXIT,
};

struct event_record {
	__u8 type;
	__u8 event_type;
	__u8 window_slot;
	__u8 unused;
	__u32 tid;
	__u64 window_start_ns;
	__u64 start_ns;
	__u64 end_ns;
};

struct counted_record {
	struct event_record event;
	__u64 wake_ns;
	/* With the TID, this tells which count it is: see first_ns in struct count. */
	__u64 count_ns;
	__u32 weight;
	__u32 runnable_weight;
};

struct thread_record {
	struct event_record event;
	/* For a birth this is the parent, and a TID of 0 if the thread is the COMMAND, which begins at its exec. */
	struct origin origin;
	/* A run's time on a CPU. */
	__u64 ran_ns;
	__u32 pid;
	__u32 unused;
};
