// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One object with every hook. The daemon loads only the programs that the kinds asked for need. */

#include "allocations.h"
#include "faults.h"
#include "hotplug.h"
#include "lifecycle.h"
#include "locks.h"
#include "oncpu.h"
#include "scheduler.h"
#include "sleepers.h"
#include "symbols.h"
#include "wakers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
