/* causes DIRECTORY: a thread for each thing that can be waited for, named after it. All are waiting when it says
 * "ready". After a line it ends each thread's wait ROUNDS times, and reports the ports and inodes that it used.
 *
 * causes DIRECTORY disk: syncs a file, and faults in another that is not in memory.
 * causes DIRECTORY memory MIB: walks over that much memory, once for each line. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

#define ROUNDS 10
#define ROUND_NS (20 * MS)
#define MAX_WAITERS 32
#define PAGE 4096L
#define MIB (1024 * 1024L)

struct waiter {
	void (*wait)(struct waiter *waiter);
	void (*wake)(struct waiter *waiter);
	int fd;
	int other_fd;
	/* Watched too, and never ready; or -1. */
	int quiet_fd;
	pid_t child;
	atomic_int tid;
	atomic_int begun;
	/* As `begun`, once that wait's child has its name. Until then the thread sleeps on a pipe. */
	atomic_int named;
};

static struct waiter waiters[MAX_WAITERS];
static int waiter_count;
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER, queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
/* A waiter for a lock takes its turn only when the main thread has the lock back. */
static int turns[2][2];

static void take_word(struct waiter *waiter)
{
	uint64_t word;
	CHECK(read(waiter->fd, &word, sizeof(word)) == sizeof(word));
}

static void give_word(struct waiter *waiter)
{
	CHECK(write(waiter->other_fd, &(uint64_t){ 1 }, sizeof(uint64_t)) == sizeof(uint64_t));
}

static void poll_then_take(struct waiter *waiter)
{
	struct pollfd fds[] = { { waiter->quiet_fd, POLLIN, 0 }, { waiter->fd, POLLIN, 0 } };
	CHECK(poll(fds, 2, -1) == 1);
	take_word(waiter);
}

static void select_then_take(struct waiter *waiter)
{
	fd_set fds;
	FD_ZERO(&fds);
	FD_SET(waiter->fd, &fds);
	CHECK(select(waiter->fd + 1, &fds, NULL, NULL, NULL) == 1);
	take_word(waiter);
}

static void epoll_then_take(struct waiter *waiter)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	if (waiter->quiet_fd >= 0)
		epoll_ctl(epoll, EPOLL_CTL_ADD, waiter->quiet_fd, &event);
	epoll_ctl(epoll, EPOLL_CTL_ADD, waiter->fd, &event);
	CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
	take_word(waiter);
	close(epoll);
}

static int dial(int listener)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);

	CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
	int fd = socket(address.ss_family, SOCK_STREAM, 0);
	CHECK(connect(fd, (struct sockaddr *)&address, size) == 0);
	return fd;
}

static void accept_one(struct waiter *waiter)
{
	close(accept(waiter->fd, NULL, NULL));
}

static void dial_one(struct waiter *waiter)
{
	close(dial(waiter->fd));
}

static void pass_turn(int pipe_fd)
{
	CHECK(write(pipe_fd, "", 1) == 1);
}

static void await_turn(int pipe_fd)
{
	CHECK(read(pipe_fd, &(char){ 0 }, 1) == 1);
}

static void lock_file(struct waiter *waiter)
{
	flock(waiter->fd, LOCK_EX);
	flock(waiter->fd, LOCK_UN);
	pass_turn(turns[0][1]);
	await_turn(turns[1][0]);
}

static void lend_file(struct waiter *waiter)
{
	flock(waiter->other_fd, LOCK_UN);
	await_turn(turns[0][0]);
	flock(waiter->other_fd, LOCK_EX);
	pass_turn(turns[1][1]);
}

static void lock_mutex(__attribute__((unused)) struct waiter *waiter)
{
	pthread_mutex_lock(&ledger_lock);
	pthread_mutex_unlock(&ledger_lock);
	pass_turn(turns[0][1]);
	await_turn(turns[1][0]);
}

static void lend_mutex(__attribute__((unused)) struct waiter *waiter)
{
	pthread_mutex_unlock(&ledger_lock);
	await_turn(turns[0][0]);
	pthread_mutex_lock(&ledger_lock);
	pass_turn(turns[1][1]);
}

static void await_work(__attribute__((unused)) struct waiter *waiter)
{
	pthread_mutex_lock(&queue_lock);
	pthread_cond_wait(&work_ready, &queue_lock);
	pthread_mutex_unlock(&queue_lock);
}

static void announce_work(__attribute__((unused)) struct waiter *waiter)
{
	pthread_cond_signal(&work_ready);
}

static void sleep_long(__attribute__((unused)) struct waiter *waiter)
{
	nap(3600 * SECOND);
}

static void ignore_signal(__attribute__((unused)) int number)
{
}

static void interrupt(struct waiter *waiter)
{
	tgkill(getpid(), waiter->tid, SIGUSR1);
}

static void await_child(struct waiter *waiter)
{
	int named[2];

	CHECK(pipe(named) == 0);
	waiter->child = fork();
	if (!waiter->child) {
		prctl(PR_SET_NAME, "errand");
		pass_turn(named[1]);
		pause();
	}
	await_turn(named[0]);
	close(named[0]);
	close(named[1]);
	waiter->named = waiter->begun;
	waitpid(waiter->child, NULL, 0);
}

static void end_child(struct waiter *waiter)
{
	kill(waiter->child, SIGKILL);
}

static void open_for_reading(__attribute__((unused)) struct waiter *waiter)
{
	close(open("door", O_RDONLY));
}

static void open_for_writing(__attribute__((unused)) struct waiter *waiter)
{
	close(open("door", O_WRONLY));
}

static void *keep_waiting(void *context)
{
	struct waiter *waiter = context;

	waiter->tid = gettid();
	for (;;) {
		waiter->begun++;
		waiter->wait(waiter);
	}
	return NULL;
}

static bool is_asleep(int tid)
{
	char text[256];

	snprintf(text, sizeof(text), "/proc/self/task/%d/stat", tid);
	FILE *stat = fopen(text, "r");
	CHECK(stat && fgets(text, sizeof(text), stat));
	fclose(stat);
	return strstr(text, ") S ");
}

static void await_sleep(const struct waiter *waiter, int round)
{
	const atomic_int *begun = waiter->wait == await_child ? &waiter->named : &waiter->begun;

	/* Twice, since it may sleep briefly on its way to the real wait. */
	for (int seen = 0; seen < 2; nap(200 * US))
		seen = *begun > round && is_asleep(waiter->tid) ? seen + 1 : 0;
}

static void add(const char *name, void (*wait)(struct waiter *), void (*wake)(struct waiter *), int fd, int other_fd,
		int quiet_fd)
{
	struct waiter *waiter = &waiters[waiter_count++];

	*waiter = (struct waiter){ .wait = wait, .wake = wake, .fd = fd, .other_fd = other_fd, .quiet_fd = quiet_fd };
	start_thread(name, keep_waiting, waiter);
	await_sleep(waiter, 0);
}

static int listen_at(const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	CHECK(bind(fd, address, size) == 0 && listen(fd, 16) == 0);
	return fd;
}

static void add_connection(const char *name, void (*wait)(struct waiter *), int listener, bool is_client, int quiet_fd)
{
	int client = dial(listener), server = accept(listener, NULL, NULL);

	add(name, wait, give_word, is_client ? client : server, is_client ? server : client, quiet_fd);
}

static long inode_of(int fd)
{
	struct stat status;

	CHECK(fstat(fd, &status) == 0);
	return (long)status.st_ino;
}

static int wait_for_everything(void)
{
	struct sockaddr_in loopback = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_un path = { .sun_family = AF_UNIX, .sun_path = "shop.sock" };
	int tcp = listen_at(&loopback, sizeof(loopback)), local = listen_at(&path, sizeof(path));
	int plain[2], polled[2], quiet[2], pair[2], counter = eventfd(0, 0);

	CHECK(!pipe(plain) && !pipe(polled) && !pipe(quiet) && !pipe(turns[0]) && !pipe(turns[1]));
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !mkfifo("queue", 0600) && !mkfifo("door", 0600));
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	int fifo = open("queue", O_RDWR), held = open("ledger", O_CREAT | O_RDWR, 0600);
	flock(held, LOCK_EX);
	pthread_mutex_lock(&ledger_lock);

	add_connection("tcp client", take_word, tcp, true, -1);
	add_connection("tcp server", take_word, tcp, false, -1);
	add_connection("unix client", take_word, local, true, -1);
	add_connection("unix server", take_word, local, false, -1);
	add_connection("poll one", poll_then_take, tcp, true, -1);
	add_connection("poll two", poll_then_take, tcp, true, quiet[0]);
	add_connection("select one", select_then_take, tcp, false, -1);
	add_connection("epoll one", epoll_then_take, tcp, true, -1);
	add_connection("epoll two", epoll_then_take, tcp, false, quiet[0]);
	add("accept", accept_one, dial_one, tcp, -1, -1);
	add("socketpair", take_word, give_word, pair[0], pair[1], -1);
	add("pipe", take_word, give_word, plain[0], plain[1], -1);
	add("poll pipes", poll_then_take, give_word, polled[0], polled[1], quiet[0]);
	add("fifo", take_word, give_word, fifo, fifo, -1);
	add("open fifo", open_for_reading, open_for_writing, -1, -1, -1);
	add("eventfd", take_word, give_word, counter, counter, -1);
	add("flock", lock_file, lend_file, open("ledger", O_RDWR), held, -1);
	add("mutex", lock_mutex, lend_mutex, -1, -1, -1);
	add("condition", await_work, announce_work, -1, -1, -1);
	add("sleep", sleep_long, interrupt, -1, -1, -1);
	add("child", await_child, end_child, -1, -1, -1);

	await_start();
	for (int round = 1; round <= ROUNDS; round++) {
		nap(ROUND_NS);
		for (struct waiter *waiter = waiters; waiter < waiters + waiter_count; waiter++) {
			waiter->wake(waiter);
			await_sleep(waiter, round);
		}
	}
	CHECK(getsockname(tcp, (struct sockaddr *)&loopback, &(socklen_t){ sizeof(loopback) }) == 0);
	dprintf(STDOUT_FILENO, "{\"rounds\": %d, \"port\": %d, \"pipe\": %ld, \"polled\": %ld, \"pair\": %ld}\n",
		ROUNDS, ntohs(loopback.sin_port), inode_of(plain[0]), inode_of(polled[0]), inode_of(pair[0]));
	return await_line();
}

FRAME static void sync_journal(int fd)
{
	CHECK(write(fd, "entry", 5) == 5 && fdatasync(fd) == 0);
}

FRAME static void touch_pages(volatile char *bytes, long size, bool writes)
{
	for (long at = 0; at < size; at += PAGE)
		if (!bytes[at] && writes)
			bytes[at] = 1;
}

static int wait_for_disk(void)
{
	static char block[MIB];
	int journal = open("journal", O_CREAT | O_WRONLY, 0600), index = open("index", O_CREAT | O_RDWR, 0600);

	memset(block, 1, sizeof(block));
	CHECK(write(index, block, sizeof(block)) == sizeof(block) && fsync(index) == 0);
	await_start();
	for (int round = 0; round < ROUNDS; round++) {
		sync_journal(journal);
		posix_fadvise(index, 0, 0, POSIX_FADV_DONTNEED);
		char *bytes = mmap(NULL, sizeof(block), PROT_READ, MAP_SHARED, index, 0);
		CHECK(bytes != MAP_FAILED && madvise(bytes, sizeof(block), MADV_RANDOM) == 0);
		touch_pages(bytes, sizeof(block) / 8, false);
		munmap(bytes, sizeof(block));
	}
	dprintf(STDOUT_FILENO, "{}\n");
	return await_line();
}

static int wait_for_memory(long size)
{
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(bytes != MAP_FAILED);
	await_start();
	do {
		touch_pages(bytes, size, true);
		dprintf(STDOUT_FILENO, "{}\n");
	} while (await_line());
	return 0;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1 && chdir(argv[1]) == 0);
	if (argc == 2)
		return wait_for_everything();
	return strcmp(argv[2], "disk") == 0 ? wait_for_disk() : wait_for_memory(argument(argc, argv, 3, 1) * MIB);
}
