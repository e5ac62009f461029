/* systemd's notification protocol: one datagram each. Outside a service these do nothing. */
#pragma once

#include <stdint.h>

void notify_send(const char *state);
void notify_reloading(void);

/* How often the watchdog must be fed; 0 if there is none. */
uint64_t notify_watchdog_interval_ns(void);
