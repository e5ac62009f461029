#include "helper/rules/convention.h"

#include "helper/rules/inference.h"

#define PLACES 256
/* Decoding that starts inside an x86 instruction has almost always found the true boundaries after this many. */
#define INSTRUCTIONS_TO_ALIGN 8
#define MAX_INSTRUCTIONS 64
#define MIN_FUNCTIONS 16
/* A few functions in assembly, or a false start, should not decide against a whole program. */
#define FUNCTIONS_PER_EXCEPTION 50

/* The next direct call shows where some function starts. 0 if there is none nearby. */
static uint64_t find_function(const struct image *image, uint64_t address)
{
	struct instruction instruction;

	for (size_t count = 0; count < MAX_INSTRUCTIONS && image_decode(image, address, &instruction); count++) {
		if (count >= INSTRUCTIONS_TO_ALIGN && instruction.flow == FLOW_CALL && instruction.target)
			return instruction.target;
		address += instruction.size;
	}
	return 0;
}

/* 0 if the function returns or jumps away first. */
static uint64_t find_first_call(const struct image *image, uint64_t address)
{
	struct instruction instruction;

	for (size_t count = 0; count < MAX_INSTRUCTIONS && image_decode(image, address, &instruction); count++) {
		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
			return instruction.flow == FLOW_CALL ? address : 0;
		address += instruction.size;
	}
	return 0;
}

static bool is_listed(const uint64_t *addresses, size_t count, uint64_t address)
{
	while (count && addresses[count - 1] != address)
		count--;
	return count;
}

bool convention_keeps_frame_pointers(const struct fde_index *fdes, uint64_t address)
{
	struct code segment = image_code(fdes->image, address);
	uint64_t stride = (segment.before + segment.after) / PLACES / sizeof(uint32_t) * sizeof(uint32_t);
	uint64_t functions[PLACES];
	size_t count = 0, exceptions = 0;

	for (size_t place = 0; place < PLACES; place++) {
		struct fde_range range;
		struct rule rule;

		uint64_t start = find_function(fdes->image, address - segment.before + place * stride);
		if (!start || fde_index_at(fdes, start, &range) || is_listed(functions, count, start))
			continue;
		uint64_t call = find_first_call(fdes->image, start);
		if (!call || !infer_from_start(fdes, start, call, &rule))
			continue;
		functions[count++] = start;
		exceptions += !(rule.flags & RULE_FRAME_POINTER);
	}
	return count >= MIN_FUNCTIONS && exceptions * FUNCTIONS_PER_EXCEPTION <= count;
}
