#include "serve/limits.h"

#include <sys/socket.h>

#include "base/cleanup.h"

/* A recording makes the daemon cut twice. This is within what the daemon allows, so the second is not refused. */
#define RECORDING_SPACING_NS NS_PER_SECOND
#define RECORDING_BURST 4
/* A query holds its profile, the window being read, the sorted stacks and the text being written. */
#define QUERY_BYTES_PER_PROFILE_BYTE 3
#define RESPONSES_PART 4

void limits_init(struct limits *limits, size_t max_memory_bytes)
{
	size_t response_bytes = max_memory_bytes / RESPONSES_PART;

	*limits = (struct limits){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.max_response_bytes = response_bytes,
		.max_profile_bytes = (max_memory_bytes - response_bytes) / LIMIT_QUERIES / QUERY_BYTES_PER_PROFILE_BYTE,
	};
}

struct client *limits_add_client(struct limits *limits, int fd, uint64_t now_ns)
{
	struct client *added = NULL;

	pthread_mutex_lock(&limits->lock);
	for (size_t i = 0; !added && i < LIMIT_CONNECTIONS; i++)
		if (!limits->clients[i].connected)
			added = &limits->clients[i];
	if (added)
		*added = (struct client){ .connected = true, .fd = fd, .deadline_ns = now_ns + LIMIT_REQUEST_NS };
	pthread_mutex_unlock(&limits->lock);
	return added;
}

void limits_remove_client(struct limits *limits, struct client *client)
{
	pthread_mutex_lock(&limits->lock);
	*client = (struct client){ 0 };
	pthread_mutex_unlock(&limits->lock);
}

bool limits_hold(struct limits *limits, struct client *client, uint64_t deadline_ns, size_t response_bytes)
{
	size_t held_bytes = response_bytes;

	pthread_mutex_lock(&limits->lock);
	for (size_t i = 0; i < LIMIT_CONNECTIONS; i++)
		if (&limits->clients[i] != client)
			held_bytes += limits->clients[i].response_bytes;

	bool fits = held_bytes <= limits->max_response_bytes;
	if (fits) {
		client->deadline_ns = deadline_ns;
		client->response_bytes = response_bytes;
	}
	pthread_mutex_unlock(&limits->lock);
	return fits;
}

void limits_drop_late_clients(struct limits *limits, uint64_t now_ns)
{
	pthread_mutex_lock(&limits->lock);
	for (size_t i = 0; i < LIMIT_CONNECTIONS; i++)
		if (limits->clients[i].connected && limits->clients[i].deadline_ns <= now_ns)
			shutdown(limits->clients[i].fd, SHUT_RDWR);
	pthread_mutex_unlock(&limits->lock);
}

bool limits_begin_query(struct limits *limits)
{
	pthread_mutex_lock(&limits->lock);
	bool allowed = limits->queries < LIMIT_QUERIES;
	limits->queries += allowed;
	pthread_mutex_unlock(&limits->lock);
	return allowed;
}

void limits_end_query(struct limits *limits)
{
	pthread_mutex_lock(&limits->lock);
	limits->queries--;
	pthread_mutex_unlock(&limits->lock);
}

bool limits_begin_recording(struct limits *limits, uint64_t now_ns)
{
	pthread_mutex_lock(&limits->lock);
	bool allowed = limits->recordings < LIMIT_RECORDINGS &&
		       rate_limit_take(&limits->recording_rate, now_ns, RECORDING_SPACING_NS, RECORDING_BURST);
	if (allowed)
		limits->recordings++;
	pthread_mutex_unlock(&limits->lock);
	return allowed;
}

void limits_end_recording(struct limits *limits)
{
	pthread_mutex_lock(&limits->lock);
	limits->recordings--;
	pthread_mutex_unlock(&limits->lock);
}
