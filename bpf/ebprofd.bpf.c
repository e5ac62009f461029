// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* One object with every hook. The daemon loads only the programs that the kinds asked for need. */

#include "hooks/allocations.h"
#include "hooks/faults.h"
#include "hooks/hotplug.h"
#include "hooks/lifecycle.h"
#include "hooks/locks.h"
#include "hooks/oncpu.h"
#include "hooks/scheduler.h"
#include "hooks/sleepers.h"
#include "hooks/symbols.h"
#include "hooks/wakers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
