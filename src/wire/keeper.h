/* The one request to the keeper. With a socket it starts a parser on that, and replies with the new pid_t or a negative
 * errno. With none it ends a parser, and replies with 0. */
#pragma once

#include "wire/wire.h"

struct wire_keeper_request {
	struct wire_start start;
	pid_t parser_to_end;
};
