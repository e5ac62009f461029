/* Turns "root;...;leaf" into a stack of one profile. A zeroed one is ready; after a failure, release it first. */
#pragma once

#include "base/array.h"
#include "format/digests.h"
#include "profile/profile.h"

struct stack_parser {
	struct digests frame_ids;
	/* The previous stack. Sorted lines share most of it, and those frames need no look-up. */
	ARRAY(char) text;
	ARRAY(uint32_t) frames;
	ARRAY(uint32_t) frame_ends;
};

void stack_parser_release(struct stack_parser *parser);

/* -E2BIG past INPUT_MAX_DEPTH. */
int stack_parser_add(struct stack_parser *parser, struct profile *profile, const char *text, size_t length,
		     uint32_t *ret_id);
