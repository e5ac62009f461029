#pragma once

#include "runtime/perl/walk.h"
#include "runtime/script/current.bpf.h"

static __always_inline int perl_walk(__u32 slot)
{
	return script_walk_current(slot);
}
