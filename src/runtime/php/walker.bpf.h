#pragma once

#include "runtime/php/walk.h"
#include "runtime/script/current.bpf.h"

static __always_inline int php_walk(__u32 slot)
{
	return script_walk_current(slot);
}
