#pragma once

#include "runtime/ruby/walk.h"
#include "runtime/script/current.bpf.h"

static __always_inline int ruby_walk(__u32 slot)
{
	return script_walk_current(slot);
}
