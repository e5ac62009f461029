/* Work whose critical path is known. Each step logs its own times.
 *   chain job NAME CPU_MS SLEEP_MS   one step of a build
 *   chain request                    a request through a front end to a back end, beside a busy bystander */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/socket.h>

#include "workload.h"

static FRAME void step(const char *name, long long cpu_ms, long long sleep_ms)
{
	long long start_ns = now_ns(CLOCK_REALTIME);

	burn(cpu_ms * MS);
	nap(sleep_ms * MS);
	dprintf(STDOUT_FILENO, "{\"name\": \"%s\", \"pid\": %d, \"start_ns\": %lld, \"end_ns\": %lld}\n", name,
		getpid(), start_ns, now_ns(CLOCK_REALTIME));
}

/* Returns the dialled end of a connection to a new process, which calls `serve` with the accepted end. */
static int start_server(const char *name, void (*serve)(int))
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	      !getsockname(listener, (void *)&address, &size));
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, name);
		serve(accept(listener, NULL, NULL));
		exit(0);
	}
	int connection = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(!connect(connection, (void *)&address, size));
	return connection;
}

static FRAME bool receive(int connection)
{
	return read(connection, &(char){ 0 }, 1) == 1;
}

static FRAME void answer(int connection)
{
	CHECK(write(connection, "", 1) == 1);
}

static FRAME void call(int connection)
{
	answer(connection);
	receive(connection);
}

static void serve_back(int connection)
{
	for (answer(connection); receive(connection); answer(connection))
		step("query", 50, 200);
}

static void serve_bystander(int connection)
{
	for (answer(connection);; nap(5 * MS))
		burn(MS);
}

static void serve_front(int connection)
{
	int back = start_server("back", serve_back);

	receive(back);
	for (answer(connection); receive(connection); answer(connection)) {
		step("parse", 100, 0);
		call(back);
		step("render", 50, 100);
	}
}

int main(int argc, char **argv)
{
	if (argc == 5 && !strcmp(argv[1], "job")) {
		step(argv[2], atoll(argv[3]), atoll(argv[4]));
		return 0;
	}
	int front = start_server("front", serve_front);
	receive(front);
	receive(start_server("bystander", serve_bystander));
	step("prepare", 0, 100);
	call(front);
	step("show", 0, 100);
	return 0;
}
