/* The kernel's name for one of its addresses. The daemon runs this itself; it is attached to nothing. */
#pragma once

#include "core/state.h"

char symbol_text[KERNEL_SYMBOL_BYTES];

SEC("raw_tp")
int describe_address(__u64 *context)
{
	static const char format[] = "%pS";
	__u64 address = context[0];

	return bpf_snprintf(symbol_text, sizeof(symbol_text), format, &address, sizeof(address)) > 0;
}
