/* The name of an interpreted or JIT-compiled frame. */
#pragma once

#include <stdint.h>

#define RUNTIME_NAME_BYTES 2100

struct runtime_name {
	char function[RUNTIME_NAME_BYTES]; /* such as "Shop.sell (shop.py)"; not yet made printable */
	char file[RUNTIME_NAME_BYTES];     /* empty if it is not known */
	uint32_t line;                     /* or 0 */
};
