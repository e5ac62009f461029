/* What is said on stderr while recording: the line that it has begun, and at a terminal a line that is kept current. */
#pragma once

#include "pipeline/recorder.h"

void status_announce(const struct recorder *recorder);

/* end_ns is 0 if there is no end. */
void status_show(const struct recorder *recorder, uint64_t start_ns, uint64_t end_ns);
void status_erase(void);
