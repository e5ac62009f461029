#include "ebprofd/notify.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/units.h"

#define STATE_BYTES 64
#define FEEDS_PER_TIMEOUT 4

void notify_send(const char *state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t length = path ? strlen(path) : 0;

	if (!length || length >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd >= 0)
		sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
		       offsetof(struct sockaddr_un, sun_path) + length);
}

void notify_reloading(void)
{
	char state[STATE_BYTES];

	snprintf(state, sizeof(state), "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_monotonic_ns() / NS_PER_US);
	notify_send(state);
}

uint64_t notify_watchdog_interval_ns(void)
{
	const char *text = getenv("WATCHDOG_USEC");
	uint64_t timeout_us = 0;

	return text && !units_parse_count(text, &timeout_us) ? timeout_us * NS_PER_US / FEEDS_PER_TIMEOUT : 0;
}
