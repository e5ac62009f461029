#include "ebprofd/session.h"

#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/log_queue.h"
#include "base/reserve.h"
#include "ebprofd/delivery.h"
#include "ebprofd/exit_watch.h"
#include "ebprofd/notify.h"
#include "ebprofd/status.h"

#define TICK_NS (250 * NS_PER_MS)
/* A process is reported as ended a moment before it leaves its CPU. */
#define LAST_SWITCH_NS (5 * NS_PER_MS)
#define LOG_BYTES (256 * KIB)
/* Room for the verifier's reason for refusing a program. Only the pages that are written take memory. */
#define VERBOSE_LOG_BYTES (16 * MIB)

struct session {
	int argc;
	char *const *argv;
	struct options *options;
	struct exit_watch exits;
	struct delivery delivery;
	struct recorder_parts shared;
	struct recorder *recorder;
	int signal_fd;

	uint64_t start_ns;
	/* 0 until there is one. */
	uint64_t end_ns;
	int stop_signal;
	bool has_cut_requests;
	uint64_t next_tick_ns;
	uint64_t next_watchdog_ns;
};

static void end_by(struct session *session, uint64_t time_ns)
{
	session->end_ns = session->end_ns ? MIN(session->end_ns, time_ns) : time_ns;
}

static int read_options_again(const struct session *session, struct options **ret, struct problem *problem)
{
	const struct options *old = session->options;
	CLEANUP(options_free) struct options *new = NULL;

	int err = options_parse(session->argc, session->argv, problem, &new);
	if (err)
		return err;
	if (new->to_stdout || strcmp(new->directory, old->directory) != 0 ||
	    ((new->ids.count || old->ids.count) &&
	     (new->target != old->target || strcmp(new->target_value, old->target_value) != 0)))
		return problem_set(problem, -EINVAL,
				   "the output and the PIDs cannot change in a reload; restart instead");
	*ret = TAKE(new);
	return 0;
}

static void close_window(struct session *session)
{
	uint64_t end_ns = recorder_close_window(session->recorder, true);

	if (session->has_cut_requests)
		control_answer(writer_control(session->delivery.writer), end_ns);
	session->has_cut_requests = false;
}

/* Both recorders run for a moment. The new one's time before their common cut is thrown away, so there is no gap. */
static void reload(struct session *session)
{
	CLEANUP(options_free) struct options *options = NULL;
	CLEANUP(recorder_free) struct recorder *other = NULL;
	struct problem problem;

	notify_reloading();
	if (read_options_again(session, &options, &problem) ||
	    recorder_new(options, (struct pending_command){ 0 }, &session->shared, &other, &problem) ||
	    recorder_start(other, &problem)) {
		log_error("not reloaded, going on as before: %s", problem.text);
	} else {
		recorder_take_over(other, session->recorder);
		close_window(session);
		recorder_close_window(other, false);
		other = TAKE_OR(session->recorder, other);
		options = TAKE_OR(session->options, options);
		log_level = session->options->verbose ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO;
		delivery_configure(&session->delivery, session->options, &session->recorder->plan);
		recorder_schedule(session->recorder);
		log_info("reloaded %s", session->options->config_path);
	}
	notify_send("READY=1");
}

static void take_signal(struct session *session, bool is_recording)
{
	struct signalfd_siginfo signal;

	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		const struct options *options = session->options;
		if (signal.ssi_signo == SIGUSR1) {
			if (is_recording && !options->to_stdout)
				recorder_cut_by(session->recorder, 0);
		} else if (signal.ssi_signo == SIGHUP && options->config_path && !options->command &&
			   !options->to_stdout) {
			if (is_recording && !session->stop_signal)
				reload(session);
		} else {
			/* Without a config file to reload, a hang-up is what it says. */
			session->stop_signal = (int)signal.ssi_signo;
			end_by(session, clock_monotonic_ns());
		}
	}
}

static void feed_watchdog(struct session *session, uint64_t now_ns)
{
	uint64_t interval_ns = notify_watchdog_interval_ns();

	/* A pipeline that no longer delivers windows is as bad as a main thread that hangs. */
	if (interval_ns && now_ns >= session->next_watchdog_ns && !recorder_is_backlogged(session->recorder)) {
		notify_send("WATCHDOG=1");
		session->next_watchdog_ns = now_ns + interval_ns;
	}
}

static int last_target_fd(const struct exit_watch *exits)
{
	ARRAY_FOREACH(watched, exits->watched)
		if (watched->fd >= 0 && !exits->are_threads)
			return watched->fd;
	return -1;
}

/* Waits until the time or an event, and deals with the event. */
static void await(struct session *session, uint64_t until_ns, bool is_recording)
{
	struct control *control =
		is_recording && session->delivery.writer ? writer_control(session->delivery.writer) : NULL;
	struct pollfd events[] = {
		{ session->signal_fd, POLLIN, 0 },
		{ control ? control_fd(control) : -1, POLLIN, 0 },
		{ last_target_fd(&session->exits), POLLIN, 0 },
	};
	struct timespec timeout = clock_to_timespec(until_ns - MIN(until_ns, clock_monotonic_ns()));

	ppoll(events, LENGTH(events), &timeout, NULL);
	if (events[0].revents)
		take_signal(session, is_recording);
	if (events[1].revents && control_take_requests(control)) {
		session->has_cut_requests = true;
		recorder_cut_by(session->recorder, 0);
	}
	if (exit_watch_have_ended(&session->exits, session->recorder->programs))
		end_by(session, clock_monotonic_ns() + LAST_SWITCH_NS);
	feed_watchdog(session, clock_monotonic_ns());
}

static void record(struct session *session)
{
	for (;;) {
		struct recorder *recorder = session->recorder;
		uint64_t now_ns = clock_monotonic_ns();

		if (session->end_ns)
			recorder_cut_by(recorder, session->end_ns);
		if (recorder->cut_ns && now_ns >= recorder->cut_ns) {
			bool is_last = session->end_ns && recorder->cut_ns + NS_PER_US > session->end_ns;
			if (is_last && !session->stop_signal)
				pipeline_take_time(recorder->pipeline);
			close_window(session);
			if (is_last)
				return;
			recorder_schedule(recorder);
		} else if (now_ns >= session->next_tick_ns) {
			session->next_tick_ns = now_ns + TICK_NS;
			reserve_fill();
			recorder_tick(recorder);
			status_show(recorder, session->start_ns, session->options->duration_ns ? session->end_ns : 0);
		} else {
			await(session, MIN(session->next_tick_ns, recorder->cut_ns ? recorder->cut_ns : UINT64_MAX),
			      true);
		}
	}
}

static int release_command(struct session *session, struct problem *problem)
{
	if (session->exits.command_socket < 0)
		return 0;
	programs_controls(session->recorder->programs)->command_pid = session->exits.command_pid;
	return exit_watch_release_command(&session->exits, session->options->command[0], problem);
}

static int wait_out_delay(struct session *session, struct problem *problem)
{
	uint64_t until_ns = clock_monotonic_ns() + session->options->delay_ns;
	int err = release_command(session, problem);

	notify_send("READY=1");
	while (!err && !session->end_ns && clock_monotonic_ns() < until_ns)
		await(session, MIN(until_ns, clock_monotonic_ns() + TICK_NS), false);
	if (!err && session->end_ns && !session->stop_signal)
		log_warning("the target ended during --delay, so nothing was recorded; shorten the delay");
	return err;
}

static int begin(struct session *session, struct problem *problem)
{
	int err = session->options->delay_ns ? wait_out_delay(session, problem) : 0;

	if (!err)
		err = recorder_start(session->recorder, problem);
	if (err)
		return err;

	session->start_ns = session->recorder->window_start_ns;
	if (session->options->duration_ns)
		end_by(session, session->start_ns + session->options->duration_ns);
	status_announce(session->recorder);
	notify_send("READY=1");
	/* So that our first line comes before the command's. */
	if (session->options->command)
		log_queue_flush();
	return release_command(session, problem);
}

/* Copied stacks can hold secrets, so there must be no core dump. Each open file of a target takes a descriptor. */
static void prepare_process(void)
{
	struct rlimit files;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	prctl(PR_SET_DUMPABLE, 0);
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* Memory passes between the threads, and one heap gives it back sooner. */
	mallopt(M_ARENA_MAX, 1);
	reserve_fill();
}

static int start_log(const struct options *options, struct problem *problem)
{
	int err = log_queue_start(options->verbose ? VERBOSE_LOG_BYTES : LOG_BYTES);
	if (err)
		return problem_set(problem, err, "cannot start a thread: %s; raise the limit on tasks", strerror(-err));

	ARRAY_FOREACH(warning, options->warnings)
		log_warning("%s", *warning);
	return 0;
}

static int set_up(struct session *session, struct problem *problem)
{
	static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1 };
	sigset_t signals, before;
	struct sigaction hang_up;

	sigemptyset(&signals);
	for (size_t i = 0; i < LENGTH(handled); i++)
		sigaddset(&signals, handled[i]);
	/* A blocked signal is delivered even if it is ignored, which would undo nohup. */
	if (!session->options->config_path && !sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler == SIG_IGN)
		sigdelset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, &before);
	signal(SIGCHLD, SIG_DFL);

	int err = exit_watch_init(&session->exits, session->options, &before, problem);
	if (err)
		return err;
	prepare_process();
	err = start_log(session->options, problem);
	if (err)
		return err;
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (session->signal_fd < 0)
		return problem_set(problem, -errno, "cannot watch for signals: %m; raise `ulimit -n`");

	session->shared = (struct recorder_parts){ .deliver = delivery_take, .context = &session->delivery };
	if (keeper_new(&session->shared.keeper))
		return problem_set(problem, -ENOMEM, "out of memory");

	struct pending_command command = { session->exits.command_pid, session->exits.program };
	err = recorder_new(session->options, command, &session->shared, &session->recorder, problem);
	if (!err)
		err = delivery_open(&session->delivery, session->options, problem);
	if (!err)
		delivery_configure(&session->delivery, session->options, &session->recorder->plan);
	return err;
}

int session_run(struct options *options, int argc, char *const *argv)
{
	struct session session = { .argc = argc, .argv = argv, .options = options, .signal_fd = -1 };
	struct problem problem;

	int err = set_up(&session, &problem);
	if (!err)
		err = begin(&session, &problem);
	if (!err) {
		record(&session);
		notify_send("STOPPING=1");
		status_erase();
	}
	recorder_free(session.recorder);
	keeper_free(session.shared.keeper);
	if (!err)
		err = delivery_finish(&session.delivery, session.options, &problem);
	if (err)
		log_error("%s", problem.text);

	int status = exit_watch_finish_command(&session.exits, session.stop_signal ? session.stop_signal : SIGTERM);
	delivery_release(&session.delivery);
	exit_watch_release(&session.exits);
	close_cleanup(&session.signal_fd);
	options_free(session.options);
	if (err)
		return err == WRONG_CALL ? EXIT_WRONG_CALL : EXIT_FAILURE;
	return status;
}
