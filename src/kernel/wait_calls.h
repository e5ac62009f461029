/* Which system calls wait for what. */
#pragma once

#include "abi/details.h"

/* Writes an enum wait_call for each call's number. */
void wait_calls_fill(volatile __u8 calls[MAX_SYSTEM_CALLS]);
