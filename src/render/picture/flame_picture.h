/* What the writers of a flame graph share. */
#pragma once

#include "render/picture/caption.h"
#include "render/picture/flame.h"
#include "render/picture/flame_stacks.h"
#include "render/picture/markup.h"

/* What a graph of wakers writes in the frame "--". */
#define FLAME_WAKER_CAPTION "woken by"

struct flame_picture {
	const struct flame_options *options;
	struct caption caption;
	struct flame_stacks stacks;
	bool is_diff;
	bool by_reason;
	bool has_wakers;
	/* What makes the weights of the sides comparable. */
	double factors[SIDE_COUNT];
};

/* A frame that is wide enough to draw, or a crowd of neighbours that are not. */
struct flame_box {
	uint32_t name;
	/* 0 for a frame. */
	uint32_t crowd_size;
	uint32_t level;
	/* Only in a picture that is coloured by reason. */
	enum cause cause;
	uint32_t first_stack;
	uint32_t end_stack;
	double x;
	double width;
	/* With the factors applied. */
	double total[SIDE_COUNT];
	double self[SIDE_COUNT];
};

typedef ARRAY(struct flame_box) flame_boxes;

/* Level by level from the root, which is first. In a diff a stack is as wide as the larger of its two weights. */
int flame_lay_out(const struct flame_picture *picture, double width, double thinnest, flame_boxes *boxes);

/* The stacks must not be reversed. */
int flame_write_data(const struct flame_picture *picture, struct markup_json *json);

int flame_write_svg(struct flame_picture *picture, FILE *stream);
