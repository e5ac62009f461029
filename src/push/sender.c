#include "push/sender.h"

#include <poll.h>
#include <string.h>

#include "base/table.h"

#define FIRST_PAUSE_NS (500 * NS_PER_MS)
#define LAST_PAUSE_NS (30 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (300 * NS_PER_SECOND)
#define REMINDER_NS (600 * NS_PER_SECOND)

/* Requests that are in flight together. */
struct batch {
	struct push_request *requests[PUSH_MAX_IN_FLIGHT];
	struct push_answer answers[PUSH_MAX_IN_FLIGHT];
	size_t count;
	size_t unpacked_bytes;
};

int sender_pause(const struct sender *sender, uint64_t until_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec left = clock_to_timespec(MAX(until_ns, now_ns) - now_ns);
	return ppoll(&(struct pollfd){ .fd = sender->stop_fd, .events = POLLIN }, 1, &left, NULL) > 0 ? -EINTR : 0;
}

bool sender_is_too_old(const struct sender *sender, uint64_t stem)
{
	uint64_t now_ns = clock_wall_ns();
	return stem < now_ns && now_ns - stem > sender->options->max_age_ns;
}

/* Partly random, so that a fleet does not come back all at once. */
static uint64_t spread(uint64_t pause_ns)
{
	uint64_t seed[] = { clock_monotonic_ns(), getpid() };
	return pause_ns / 2 + hash_bytes(seed, sizeof(seed)) % (pause_ns / 2);
}

/* `failure` is NULL if the server answered. */
static void tell_outage(struct sender *sender, const struct push_answer *failure)
{
	uint64_t now_ns = clock_monotonic_ns();
	if (!failure) {
		if (sender->outage_told_ns)
			log_info("%s answers again", sender->options->url);
		sender->outage_told_ns = 0;
	} else if (!sender->outage_told_ns || now_ns - sender->outage_told_ns > REMINDER_NS) {
		sender->outage_told_ns = now_ns;
		log_warning("cannot push to %s for now: %s; trying again", sender->options->url, failure->reason.text);
	}
}

/* The next of each series. Together they are no larger than one request may be, since the server limits bursts. */
static void choose_batch(const struct sender *sender, struct push_requests *requests, struct batch *batch)
{
	batch->count = batch->unpacked_bytes = 0;
	ARRAY_FOREACH(request, requests->list) {
		if (request->is_answered ||
		    (batch->count && batch->requests[batch->count - 1]->series == request->series))
			continue;
		if (batch->count == PUSH_MAX_IN_FLIGHT ||
		    (batch->count &&
		     batch->unpacked_bytes + request->unpacked_bytes > sender->options->max_request_bytes))
			return;
		batch->requests[batch->count++] = request;
		batch->unpacked_bytes += request->unpacked_bytes;
	}
}

/* Returns how many were taken or refused. *ret_failure is the worst of the other answers, or NULL. */
static size_t take_answers(struct sender *sender, struct batch *batch, const struct push_answer **ret_failure)
{
	size_t answered = 0;

	*ret_failure = NULL;
	for (size_t i = 0; i < batch->count; i++) {
		const struct push_answer *answer = &batch->answers[i];
		batch->requests[i]->is_answered = answer->verdict < PUSH_TRY_AGAIN;
		answered += batch->requests[i]->is_answered;
		if (answer->verdict >= PUSH_TRY_AGAIN && (!*ret_failure || answer->verdict > (*ret_failure)->verdict))
			*ret_failure = answer;
		if (answer->verdict == PUSH_ACCEPTED && answer->reason.text[0] &&
		    strcmp(answer->reason.text, sender->last_warning.text) != 0) {
			sender->last_warning = answer->reason;
			log_warning("the server says: %s", answer->reason.text);
		}
	}
	return answered;
}

static int note_answers(struct push_cursor *cursor, const struct batch *batch)
{
	uint64_t digests[PUSH_MAX_IN_FLIGHT];
	size_t count = 0;

	for (size_t i = 0; i < batch->count; i++)
		if (batch->requests[i]->is_answered)
			digests[count++] = batch->requests[i]->digest;
	return count ? push_cursor_note_answered(cursor, digests, count) : 0;
}

/* One line for each reason, since a limit on series may refuse hundreds of a window's requests. */
static void tell_refusals(const struct batch *batch, uint64_t stem, bool has_parts, struct problem *last_reason)
{
	for (const struct push_answer *answer = batch->answers; answer < batch->answers + batch->count; answer++) {
		if (answer->verdict != PUSH_REFUSED || strcmp(answer->reason.text, last_reason->text) == 0)
			continue;
		*last_reason = answer->reason;
		log_error("the server refused %s%s: %s", has_parts ? "a part of " : "", stem_path(stem).text,
			  answer->reason.text);
	}
}

int sender_send(struct sender *sender, struct push_cursor *cursor, uint64_t stem, struct push_requests *requests,
		struct problem *problem)
{
	const struct push_options *options = sender->options;
	uint64_t pause_ns = FIRST_PAUSE_NS, progress_ns = clock_monotonic_ns();
	struct problem refusal = { "" };
	struct batch batch;
	size_t left = 0;

	ARRAY_FOREACH(request, requests->list) {
		request->is_answered = push_cursor_was_answered(cursor, request->digest);
		left += !request->is_answered;
	}
	while (left) {
		const struct push_answer *failure = NULL;
		if (sender_pause(sender, sender->next_request_ns))
			return -EINTR;
		if (sender_is_too_old(sender, stem))
			return -ETIME;

		choose_batch(sender, requests, &batch);
		push_client_post(sender->client, batch.requests, batch.count, batch.answers);
		size_t answered = take_answers(sender, &batch, &failure);
		left -= answered;
		tell_refusals(&batch, stem, requests->list.count > 1, &refusal);
		/* After the last answers the whole window is settled instead. */
		if (left && note_answers(cursor, &batch))
			return -ENOMEM;
		if (failure && sender_pause(sender, 0))
			return -EINTR;

		uint64_t now_ns = clock_monotonic_ns();
		if (answered) {
			progress_ns = now_ns;
			pause_ns = FIRST_PAUSE_NS;
		}
		sender->next_request_ns = now_ns + batch.unpacked_bytes * NS_PER_SECOND / options->bytes_per_second;
		if (failure) {
			sender->next_request_ns +=
				MAX(spread(pause_ns), MIN(failure->retry_after_ns, MAX_RETRY_AFTER_NS));
			pause_ns = MIN(2 * pause_ns, LAST_PAUSE_NS);
		}

		bool gives_up = options->once && sender->next_request_ns - progress_ns > options->patience_ns;
		if (failure && (failure->verdict == PUSH_MISCONFIGURED || gives_up))
			return problem_set(problem, -ECOMM, "cannot push to %s: %s. The next run resumes here",
					   options->url, failure->reason.text);
		tell_outage(sender, failure);
	}
	return refusal.text[0] != '\0';
}
