/* A perf event dies with its CPU. Asking each whether it lives interrupts every CPU, so that waits for this. */
#pragma once

#include "core/state.h"

SEC("tp_btf/cpuhp_exit")
int on_hotplug(void)
{
	controls.hotplug_ns = bpf_ktime_get_ns();
	return 0;
}
