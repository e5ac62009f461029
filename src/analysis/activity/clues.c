#include "analysis/activity/clues.h"

#include <string.h>

#include "analysis/activity/names.h"

/* Clues about a wait's purpose. Only the innermost counts, since a pool's idle loop also calls its tasks. */
#define PURPOSE (CLUE_IDLE | CLUE_RESULT | CLUE_JOIN | CLUE_SLEEP)

struct frame_clues {
	bool is_known;
	/* 1 for the first row that gives a reason, and so on; 0 for none. */
	uint8_t rank;
	uint8_t reason;
	uint16_t found;
};

/* Of the rows that match a stack's frames, the first gives its reason. A queue that anyone can use has no row: one
 * program takes its jobs from it, and another its connections. */
static const struct known_frame {
	/* CODE_RUNTIME stands for all of user space. */
	enum code_origin origin;
	enum wait_reason reason;
	unsigned found;
	const char *names;
} known_frames[] = {
	{ CODE_KERNEL, REASON_MEMORY, 0, "try_to_free_*|do_swap_page|*handle_over_high|reclaim_throttle" },
	{ CODE_KERNEL, REASON_LOCK, CLUE_LOCK,
	  "rwsem_down_*|__mutex_lock*|rt_mutex_*|futex_lock_pi|locks_lock_inode_wait|flock_lock_inode*|fcntl_setlk|"
	  "*sys_flock" },
	{ CODE_KERNEL, REASON_DISK, 0,
	  "io_schedule*|*sys_fsync|*sys_fdatasync|vfs_fsync*|do_fsync|ksys_sync|jbd2_*|balance_dirty_pages*|folio_wait_*" },
	{ CODE_KERNEL, REASON_NETWORK, CLUE_ACCEPT, "inet_csk_accept|unix_accept|*sys_accept*" },
	{ CODE_KERNEL, REASON_NETWORK, CLUE_SEND, "sk_stream_wait_*|sock_alloc_send_*|*sys_connect|*_sendmsg*" },
	{ CODE_KERNEL, REASON_NETWORK, 0, "sk_wait_data|*_recvmsg*|unix_stream_read_generic" },
	{ CODE_KERNEL, REASON_PIPE, CLUE_SEND, "*pipe_write" },
	{ CODE_KERNEL, REASON_PIPE, 0, "*pipe_read" },
	{ CODE_KERNEL, REASON_CHILD, 0, "do_wait|kernel_wait*|wait_for_vfork_done|*sys_vfork" },
	{ CODE_KERNEL, REASON_TIMER, 0, "do_nanosleep|hrtimer_nanosleep|timerfd_read*" },
	{ CODE_KERNEL, REASON_EVENT, CLUE_POLL | CLUE_EPOLL, "ep_poll|do_epoll_*|*sys_epoll_*wait*" },
	{ CODE_KERNEL, REASON_EVENT, CLUE_POLL, "do_sys_poll|do_select|core_sys_select" },
	{ CODE_KERNEL, REASON_EVENT, 0,
	  "*sys_pause|sigsuspend|do_sigtimedwait|eventfd_read|n_tty_read|io_cqring_wait" },
	{ CODE_KERNEL, REASON_NONE, CLUE_KERNEL_THREAD, "kthread|kthreadd|io_wq_worker|io_sq_thread" },

#define RUNTIME_CODE(...)
#define RUNTIME_CLUE(...) { CODE_RUNTIME, __VA_ARGS__ },
#include "runtime/known_frames.h"

	{ CODE_RUNTIME, REASON_NONE, CLUE_IDLE,
	  "tokio::runtime::*::park*|tokio::runtime::blocking::pool::Inner::run|rayon_core::sleep::*|"
	  "gomp_thread_start|g_main_context_iterate*" },
	{ CODE_RUNTIME, REASON_NONE, CLUE_RESULT, "std::future<*|std::__basic_future<*|std::__future_base::*" },
	{ CODE_RUNTIME, REASON_NONE, CLUE_JOIN,
	  "pthread_join|*pthread_clockjoin*|pthread_barrier_wait|std::thread::join" },
	{ CODE_RUNTIME, REASON_EVENT, 0, "*pthread_cond_*|*sem_*wait*|std::condition_variable::*|*Condvar*" },
	{ CODE_RUNTIME, REASON_LOCK, CLUE_LOCK,
	  "*pthread_mutex_*lock*|*pthread_rwlock_*lock*|__lll_lock_wait*|*Mutex::lock_contended|"
	  "*RwLock::*_contended" },
	{ CODE_RUNTIME, REASON_DISK, 0, "fsync|fdatasync" },
	{ CODE_RUNTIME, REASON_NETWORK, CLUE_ACCEPT, "accept|accept4" },
	{ CODE_RUNTIME, REASON_NETWORK, CLUE_SEND, "connect|send|sendto|sendmsg" },
	{ CODE_RUNTIME, REASON_NETWORK, 0, "recv|recvfrom|recvmsg" },
	{ CODE_RUNTIME, REASON_CHILD, 0, "wait4|waitpid|waitid" },
	{ CODE_RUNTIME, REASON_TIMER, 0, "nanosleep|clock_nanosleep" },
	{ CODE_RUNTIME, REASON_EVENT, CLUE_POLL | CLUE_EPOLL, "epoll_wait|epoll_pwait|epoll_pwait2" },
	{ CODE_RUNTIME, REASON_EVENT, CLUE_POLL, "poll|ppoll|select|pselect" },
	{ CODE_RUNTIME, REASON_NONE, CLUE_SEND, "write|writev" },
	{ CODE_RUNTIME, REASON_NONE, CLUE_YIELD, "sched_yield|__sched_yield" },
	{ CODE_KERNEL, REASON_EVENT, CLUE_FUTEX, "futex_wait*|do_futex" },

	{ CODE_MARKER, REASON_NONE, CLUE_PARTIAL, "[truncated]|[missing *" },
	{ CODE_MARKER, REASON_NONE, CLUE_LOST, "[lost]" },
};

void clue_reader_release_cleanup(struct clue_reader *reader)
{
	free(reader->frames.items);
}

static struct frame_clues look_up(const char *name, enum code_origin origin)
{
	for (size_t i = 0; i < LENGTH(known_frames); i++) {
		const struct known_frame *row = &known_frames[i];
		if (row->origin == (origin < CODE_KERNEL ? CODE_RUNTIME : origin) && name_matches(name, row->names))
			return (struct frame_clues){ true, row->reason ? i + 1 : 0, row->reason, row->found };
	}
	return (struct frame_clues){ .is_known = true };
}

const char *stack_state(const struct profile *profile, struct stack stack)
{
	static const char *const states[] = { "runnable", "sleeping", "uninterruptible", "stopped" };
	const char *name = stack.depth ? profile_frame(profile, stack.frames[stack.depth - 1]).name : "";

	for (size_t i = 0; name[0] == '[' && i < LENGTH(states); i++)
		if (strncmp(name + 1, states[i], strlen(states[i])) == 0 &&
		    strcmp(name + 1 + strlen(states[i]), "]") == 0)
			return states[i];
	return NULL;
}

int clues_read(struct clue_reader *reader, struct stack stack, struct clues *ret)
{
	const struct profile *profile = reader->sites->profile;
	struct clues clues = { .reason = REASON_OTHER, .state = stack_state(profile, stack) };
	bool is_past_site = false, has_user_frame = false;
	uint8_t rank = UINT8_MAX;

	while (reader->frames.count < profile_frame_count(profile))
		if (ARRAY_PUSH(reader->frames, (struct frame_clues){ 0 }))
			return -ENOMEM;

	for (size_t i = stack.depth; i--;) {
		enum code_origin origin = sites_origin(reader->sites, stack.frames[i]);
		struct frame_clues *own = &reader->frames.items[stack.frames[i]];
		/* What called the application says nothing of why the application waits. */
		if (is_past_site && origin != CODE_MARKER)
			continue;
		if (!own->is_known)
			*own = look_up(profile_frame(profile, stack.frames[i]).name, origin);
		clues.found |= clues.found & PURPOSE ? own->found & ~PURPOSE : own->found;
		if (own->rank && own->rank < rank) {
			rank = own->rank;
			clues.reason = own->reason;
		}
		is_past_site |= origin == CODE_APPLICATION;
		has_user_frame |= origin < CODE_KERNEL;
	}
	if (!has_user_frame)
		clues.found |= CLUE_PARTIAL;
	*ret = clues;
	return 0;
}
