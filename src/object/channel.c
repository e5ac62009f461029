#include "object/channel.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>

#include "base/clock.h"

/* A parser that computes is not stuck, so it gets this many deadlines' worth of CPU time. */
#define BUSY_DEADLINES 5
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define RETRY_NS NS_PER_SECOND
#define MAX_ERRNO 4095

void channel_init(struct channel *channel, const struct channel_settings *settings)
{
	channel->settings = settings;
	channel->parser_fd = -1;
}

int channel_start(struct channel *channel)
{
	const struct channel_settings *settings = channel->settings;
	pid_t parser = 0;
	int fd = -1;

	if (channel->parser_fd >= 0)
		return 0;
	if (clock_monotonic_ns() < channel->retry_ns)
		return -ECHILD;

	turn_give_up(settings->turn);
	int err = keeper_start_parser(settings->keeper, &settings->start, &parser, &fd);
	turn_take(settings->turn);
	if (!err && (err = -clock_getcpuclockid(parser, &channel->parser_clock)))
		close(fd);
	if (err) {
		channel->retry_ns = clock_monotonic_ns() + RETRY_NS;
		return err;
	}
	channel->parser = parser;
	channel->parser_fd = fd;
	channel->generation++;
	return 0;
}

uint64_t channel_cpu_ns(struct channel *channel)
{
	if (channel->parser_fd >= 0) {
		uint64_t now_ns = clock_read_ns(channel->parser_clock);
		channel->parser_cpu_ns = MAX(channel->parser_cpu_ns, now_ns);
	}
	return channel->earlier_cpu_ns + channel->parser_cpu_ns;
}

void channel_stop(struct channel *channel)
{
	if (channel->parser_fd < 0)
		return;
	channel->earlier_cpu_ns = channel_cpu_ns(channel);
	channel->parser_cpu_ns = 0;
	close(TAKE_FD(channel->parser_fd));
	free(channel->unwanted_ids.items);
	channel->unwanted_ids = (__typeof__(channel->unwanted_ids)){ 0 };

	pid_t parser = TAKE_OR(channel->parser, 0);
	turn_give_up(channel->settings->turn);
	keeper_end_parser(channel->settings->keeper, parser);
	turn_take(channel->settings->turn);
}

static bool is_answered_within(const struct channel *channel, uint64_t time_ns)
{
	struct timespec timeout = clock_to_timespec(time_ns);

	return ppoll(&(struct pollfd){ channel->parser_fd, POLLIN, 0 }, 1, &timeout, NULL) > 0;
}

/* The caller does not hold the turn. */
static int await_slow_reply(const struct channel *channel)
{
	const struct channel_settings *settings = channel->settings;
	uint64_t cpu_ns = clock_read_ns(channel->parser_clock), busy_ns = 0, idle_ns = 0;

	for (;;) {
		bool is_answered = is_answered_within(channel, LOOK_INTERVAL_NS);
		uint64_t used_ns = MAX(clock_read_ns(channel->parser_clock), cpu_ns) - cpu_ns;

		turn_spend(settings->turn, used_ns || is_answered ? used_ns : LOOK_INTERVAL_NS);
		if (is_answered)
			return 0;
		if (turn_is_ending(settings->turn))
			return -ECHILD;
		cpu_ns += used_ns;
		busy_ns += used_ns;
		idle_ns = used_ns ? 0 : idle_ns + LOOK_INTERVAL_NS;
		if (idle_ns >= settings->deadline_ns || busy_ns > BUSY_DEADLINES * settings->deadline_ns)
			return -ETIMEDOUT;
	}
}

static ssize_t await_reply(struct channel *channel)
{
	struct turn *turn = channel->settings->turn;
	int err = 0;

	if (!is_answered_within(channel, turn_time_left_ns(turn))) {
		turn_give_up(turn);
		err = await_slow_reply(channel);
		turn_take(turn);
	}
	return err ? err : wire_receive(channel->parser_fd, channel->reply.bytes, sizeof(channel->reply.bytes), NULL);
}

int channel_call(struct channel *channel, struct call *call)
{
	struct wire_reply head;

	wire_rewind(&channel->request, 0);
	wire_put(&channel->request, &call->request, sizeof(call->request));
	wire_put(&channel->request, call->bytes, call->size);
	if (channel->request.full)
		return -E2BIG;

	channel->request_count++;
	ssize_t size =
		wire_send(channel->parser_fd, channel->request.bytes, channel->request.size, call->fd ? *call->fd : -1);
	if (size == -ENOMEM || size == -ENOBUFS)
		return -ENOMEM;
	if (!size)
		size = await_reply(channel);

	call->reply = reader_of(channel->reply.bytes, MAX(size, 0));
	if (!wire_take(&call->reply, &head, sizeof(head)) || head.status < -MAX_ERRNO || head.status > INT_MAX) {
		channel_stop(channel);
		return size == -ETIMEDOUT || size == -ECHILD ? (int)size : -EPIPE;
	}
	call->status = (int)head.status;
	return 0;
}

void channel_close_unwanted(struct channel *channel)
{
	while (channel->unwanted_ids.count) {
		uint64_t id = channel->unwanted_ids.items[--channel->unwanted_ids.count];
		channel_call(channel, &(struct call){ .request = { .type = WIRE_CLOSE, .object = id } });
	}
}
