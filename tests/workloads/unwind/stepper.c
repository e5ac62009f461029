/* stepper [-w] [-n STEPS] PROGRAM [ARGUMENT...]
 *
 * Runs a program one instruction at a time, notes each call and return, and after every instruction compares the
 * unwinder's stack with the true one. Prints the counts as JSON, and each place that went wrong on stderr.
 *
 * With -w the program runs freely until it sends itself SIGWINCH. The calls made before that are not known, so only
 * the frames below them are compared. */

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/table.h"
#include "helper/keeper.h"
#include "tracee.h"

#define MAX_CALL_BYTES 15
#define MAX_REPORTS 20
#define MIN_SIGNAL_FRAME_BYTES 256
#define MAX_FRAME_BYTES (16 * KIB)

struct call {
	uint64_t return_address;
	uint64_t sp; /* before the call, and after the return */
};

struct thread {
	ARRAY(struct call) calls;
	uint64_t pc, sp;
	bool stepping, takes_signal, knows_all_calls;
};

struct score {
	uint64_t wrong;
	uint64_t ends[UNWIND_END_COUNT];
};

struct stepper {
	struct tracee tracee;
	struct table threads;
	struct table reported;
	bool waits;
	uint64_t steps, max_steps;
	struct score copies, chains;
	struct unwind_result result;
};

static void push_call(struct thread *thread, uint64_t return_address, uint64_t sp)
{
	if (ARRAY_PUSH(thread->calls, (struct call){ return_address, sp }))
		errx(1, "out of memory");
}

static void note_calls(struct thread *thread, const struct tracee *tracee, const struct unwind_stack *stack)
{
	uint64_t pc = tracee->registers.pc, sp = tracee->registers.values[TRACEE_SP];
#ifdef __x86_64__
	uint64_t link = tracee_word(tracee, stack, sp), caller_sp = sp + tracee->word_bytes;
	bool called = caller_sp == thread->sp && link > thread->pc && link <= thread->pc + MAX_CALL_BYTES && pc != link;
#else
	uint64_t link = tracee->registers.values[TRACEE_LR], caller_sp = sp;
	bool called = link == thread->pc + sizeof(uint32_t) && pc != link;
	(void)stack;
#endif

	/* A signal may have had no handler. */
	if (thread->takes_signal && sp + MIN_SIGNAL_FRAME_BYTES < thread->sp) {
		push_call(thread, thread->pc, thread->sp);
		push_call(thread, link, caller_sp);
	} else if (called) {
		push_call(thread, link, caller_sp);
	} else if (!thread->knows_all_calls && sp - thread->sp + MAX_FRAME_BYTES > 2 * MAX_FRAME_BYTES) {
		thread->calls.count = 0;
	} else {
		for (size_t i = thread->calls.count; i--;) {
			/* V8's functions take their arguments off the stack. */
			if (thread->calls.items[i].return_address == pc && thread->calls.items[i].sp <= sp) {
				thread->calls.count = i;
				break;
			}
		}
	}
	thread->pc = pc;
	thread->sp = sp;
}

static bool is_true(const struct thread *thread, const struct unwind_result *result)
{
	for (size_t i = 1; i < result->count; i++) {
		if (i > thread->calls.count)
			return !thread->knows_all_calls;
		uint64_t address = result->frames[i].address;
		if (address && thread->calls.items[thread->calls.count - i].return_address - address > 1)
			return false;
	}
	/* libc's start frame may stand for the two above it. */
	return result->end != UNWIND_END_ROOT || result->count + 2 > thread->calls.count;
}

static void report(struct stepper *stepper, const char *what)
{
	const struct unwind_result *result = &stepper->result;
	bool is_new = false;

	uint64_t key = result->end == UNWIND_END_ROOT || !result->count ? stepper->tracee.registers.pc
									: result->frames[result->count - 1].address;
	if (stepper->reported.count >= MAX_REPORTS || !table_insert(&stepper->reported, &key, &is_new) || !is_new)
		return;

	fprintf(stderr, "%s, ending in %s:", what, unwind_end_name(result->end));
	for (const struct unwind_frame *frame = result->frames; frame < result->frames + result->count; frame++) {
		uint64_t address = frame->address;
		if (frame->code.object)
			object_address_of(frame->code.object, frame->code.offset, &address);
		fprintf(stderr, " %s+%#" PRIx64, frame->code.object ? basename(object_name(frame->code.object)) : "",
			address);
	}
	fputc('\n', stderr);
}

static void judge(struct stepper *stepper, const struct thread *thread, struct score *score)
{
	bool is_copy = score == &stepper->copies;

	score->ends[stepper->result.end]++;
	if (!is_true(thread, &stepper->result)) {
		score->wrong++;
		report(stepper, is_copy ? "wrong copy" : "wrong chain");
	} else if (is_copy && stepper->result.end != UNWIND_END_ROOT) {
		report(stepper, "cut short");
	}
}

static void check(struct stepper *stepper, pid_t tid, struct thread *thread)
{
	struct unwind_input input = tracee_sample(&stepper->tracee, tid);

	note_calls(thread, &stepper->tracee, &input.stack);
	stepper->steps++;
	unwind_copy(&input, &stepper->result);
	if (stepper->result.end == UNWIND_END_UNMAPPED) {
		tracee_read_regions(&stepper->tracee);
		unwind_copy(&input, &stepper->result);
	}
	judge(stepper, thread, &stepper->copies);
	unwind_chain(&input, &stepper->result);
	judge(stepper, thread, &stepper->chains);
}

static void stop_other_threads(const struct stepper *stepper, pid_t tid)
{
	TABLE_FOREACH(struct thread, thread, &stepper->threads) {
		const pid_t *other = table_key(&stepper->threads, thread);
		if (*other != tid)
			syscall(SYS_tkill, *other, SIGWINCH);
	}
}

static void resume(struct stepper *stepper, pid_t tid, int status)
{
	bool is_new;
	struct thread *thread = table_insert(&stepper->threads, &tid, &is_new);
	if (!thread)
		errx(1, "out of memory");

	int number = WSTOPSIG(status);
	if (is_new)
		thread->stepping = thread->knows_all_calls = !stepper->waits;
	if (number == SIGWINCH && !stepper->steps)
		stop_other_threads(stepper, tid);
	thread->stepping |= number == SIGWINCH;

	bool is_ours = is_new || number == SIGTRAP || number == SIGWINCH;
	bool is_event = status >> 16;
	if (thread->stepping && !is_event)
		check(stepper, tid, thread);
	thread->takes_signal = !is_ours;
	ptrace(thread->stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, tid, NULL, is_ours ? 0 : number);
}

static void follow(struct stepper *stepper, pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid ||
	    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL))
		errx(1, "cannot trace the program");

	for (pid_t tid = pid; tid > 0 && stepper->steps < stepper->max_steps; tid = waitpid(-1, &status, __WALL)) {
		if (WIFSTOPPED(status))
			resume(stepper, tid, status);
		else if (tid == pid && status)
			errx(1, "the program ended with status %#x", status);
		else if (tid == pid)
			return;
	}
}

static void print_score(const char *name, const struct score *score)
{
	printf(", \"%s\": {\"wrong\": %" PRIu64, name, score->wrong);
	for (enum unwind_end end = 0; end < UNWIND_END_COUNT; end++)
		if (score->ends[end] || end == UNWIND_END_ROOT)
			printf(", \"%s\": %" PRIu64, unwind_end_name(end), score->ends[end]);
	putchar('}');
}

int main(int argc, char **argv)
{
	static struct stepper stepper = { .max_steps = UINT64_MAX };
	struct problem problem;

	helper_run_if_asked(argc, argv);
	for (int option; (option = getopt(argc, argv, "+wn:")) != -1;) {
		stepper.waits |= option == 'w';
		if (option == '?' || (option == 'n' && units_parse_count(optarg, &stepper.max_steps)))
			return 2;
	}
	if (objects_new(&(struct objects_options){ 0 }, &problem, &stepper.tracee.objects))
		errx(1, "%s", problem.text);
	stepper.threads = TABLE_OF(pid_t, struct thread);
	stepper.reported = TABLE_OF(uint64_t, bool);

	pid_t pid = fork();
	if (!pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[optind], argv + optind);
		err(1, "%s", argv[optind]);
	}
	follow(&stepper, pid);

	printf("{\"steps\": %" PRIu64, stepper.steps);
	print_score("copies", &stepper.copies);
	print_score("chains", &stepper.chains);
	puts("}");
	return 0;
}
