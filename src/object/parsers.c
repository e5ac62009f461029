#include "object/parsers.h"

#include "base/clock.h"

#define QUICK_REQUEST_NS (2 * NS_PER_MS)
#define SLOW_REQUEST_NS (250 * NS_PER_MS)
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
/* Pages that are dropped while many requests come must soon be read again. */
#define MANY_REQUESTS 32
#define LONGEST_UNTRIMMED_NS (30 * NS_PER_SECOND)
#define DIGEST_INTERVAL_NS (60 * NS_PER_SECOND)
#define SPARE_LIFE_NS (5 * NS_PER_SECOND)

struct parser_waiter {
	const struct parser_seat *seat;
	struct parser_waiter *next;
	pthread_cond_t may_go;
};

int parsers_init(struct parsers *parsers, const struct channel_settings *settings, size_t count)
{
	parsers->settings = *settings;
	parsers->count = MIN(count, MAX_PARSERS);
	for (size_t i = 0; i < parsers->count; i++)
		channel_init(&parsers->slots[i].channel, &parsers->settings);
	return channel_start(&parsers->slots[0].channel);
}

bool parsers_is_open(const struct parsers *parsers, const struct parser_seat *seat)
{
	const struct channel *channel = &parsers->slots[seat->parser].channel;

	return seat->generation == channel->generation && channel->parser_fd >= 0;
}

void parsers_leave(struct parsers *parsers, struct parser_seat *seat)
{
	/* Without memory the file stays open until that parser ends. */
	if (parsers_is_open(parsers, seat))
		(void)ARRAY_PUSH(parsers->slots[seat->parser].channel.unwanted_ids, seat->id);
	seat->generation = 0;
}

static size_t usual_parser(const struct parsers *parsers, const struct parser_seat *seat)
{
	return parsers_is_open(parsers, seat) || parsers->slots[seat->parser].user == seat ? seat->parser : 0;
}

/* The parser that this waiter may have now, or parsers->count. */
static size_t choose(const struct parsers *parsers, const struct parser_waiter *waiter)
{
	size_t usual = usual_parser(parsers, waiter->seat);
	const struct parser_slot *slot = &parsers->slots[usual];

	if (!slot->is_taken) {
		/* Changing threads costs more than a quick request, so whoever has the turn goes first for a while. */
		if (slot->was_quick && turn_time_left_ns(parsers->settings.turn))
			return usual;
		for (const struct parser_waiter *earlier = parsers->waiters; earlier != waiter; earlier = earlier->next)
			if (usual_parser(parsers, earlier->seat) == usual)
				return parsers->count;
		return usual;
	}
	if (!slot->user || slot->user == waiter->seat || clock_monotonic_ns() - slot->taken_ns < SLOW_REQUEST_NS)
		return parsers->count;

	size_t spare = 0;
	while (spare < parsers->count && parsers->slots[spare].is_taken)
		spare++;
	return spare;
}

static size_t await_parser(struct parsers *parsers, const struct parser_seat *seat)
{
	struct parser_waiter waiter = { seat, NULL, PTHREAD_COND_INITIALIZER }, **link = &parsers->waiters;
	struct turn *turn = parsers->settings.turn;
	size_t chosen = parsers->count;

	while (*link)
		link = &(*link)->next;
	*link = &waiter;
	while (!turn_is_ending(turn) && (chosen = choose(parsers, &waiter)) == parsers->count)
		turn_wait(turn, &waiter.may_go, LOOK_INTERVAL_NS);
	for (link = &parsers->waiters; *link != &waiter;)
		link = &(*link)->next;
	*link = waiter.next;
	return chosen;
}

struct channel *parsers_take(struct parsers *parsers, struct parser_seat *seat)
{
	size_t chosen = await_parser(parsers, seat);
	if (chosen == parsers->count)
		return NULL;

	struct parser_slot *slot = &parsers->slots[chosen];
	slot->is_taken = true;
	slot->user = seat;
	slot->taken_ns = clock_monotonic_ns();
	if (chosen != seat->parser) {
		parsers_leave(parsers, seat);
		seat->parser = chosen;
	}
	/* First, since this very file may be among them, from an earlier stay. */
	channel_close_unwanted(&slot->channel);
	return &slot->channel;
}

static void give_back(struct parsers *parsers, struct parser_slot *slot)
{
	slot->is_taken = false;
	slot->user = NULL;
	slot->was_quick = clock_monotonic_ns() - slot->taken_ns < QUICK_REQUEST_NS;

	struct parser_waiter *first = parsers->waiters;
	while (first && &parsers->slots[usual_parser(parsers, first->seat)] != slot)
		first = first->next;
	if (first)
		turn_announce(parsers->settings.turn, &first->may_go);
}

void parsers_give_back(struct parsers *parsers, const struct parser_seat *seat)
{
	give_back(parsers, &parsers->slots[seat->parser]);
}

static void digest(struct parser_slot *slot, uint64_t now_ns)
{
	struct call call = { .request.type = WIRE_DIGEST };

	if (slot->channel.parser_fd < 0 || now_ns < slot->digest_ns)
		return;
	if (!slot->digest_ns || channel_call(&slot->channel, &call) || call.status <= 0)
		slot->digest_ns = now_ns + DIGEST_INTERVAL_NS;
}

static void tidy(struct parser_slot *slot)
{
	struct channel *channel = &slot->channel;
	uint64_t now_ns = clock_monotonic_ns();
	bool is_busy = channel->request_count - slot->tidied_at > MANY_REQUESTS;

	slot->tidied_at = channel->request_count;
	channel_close_unwanted(channel);
	digest(slot, now_ns);
	if (channel->parser_fd < 0 || slot->trimmed_at == channel->request_count ||
	    (is_busy && now_ns - slot->trimmed_ns < LONGEST_UNTRIMMED_NS))
		return;
	channel_call(channel, &(struct call){ .request.type = WIRE_TRIM });
	slot->trimmed_at = channel->request_count;
	slot->trimmed_ns = now_ns;
}

static void visit_idle(struct parsers *parsers, bool stops_all)
{
	for (size_t i = 0; i < parsers->count; i++) {
		struct parser_slot *slot = &parsers->slots[i];
		if (slot->is_taken || slot->channel.parser_fd < 0)
			continue;

		bool is_unneeded = i > 0 && clock_monotonic_ns() - slot->taken_ns > SPARE_LIFE_NS;
		slot->is_taken = true;
		if (stops_all || is_unneeded)
			channel_stop(&slot->channel);
		else
			tidy(slot);
		give_back(parsers, slot);
	}
}

void parsers_tidy(struct parsers *parsers)
{
	visit_idle(parsers, false);
}

void parsers_stop(struct parsers *parsers)
{
	visit_idle(parsers, true);
}
