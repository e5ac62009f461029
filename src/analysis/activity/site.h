/* Whose code a frame is, and the site of a stack: the innermost frame of the application. */
#pragma once

#include "profile/profile.h"

/* A stack without a frame of the application takes its site from the next best origin, in this order. */
enum code_origin {
	CODE_APPLICATION,
	/* A language's interpreter, virtual machine or standard library. */
	CODE_RUNTIME,
	/* The C and C++ libraries. */
	CODE_LIBRARY,
	CODE_KERNEL,
	CODE_MARKER,
	CODE_ORIGIN_COUNT,
};

enum code_origin code_origin(const struct frame *frame);

/* Knows the origins of a profile's frames, and finds each only once. The profile may gain frames meanwhile. */
struct sites {
	const struct profile *profile;
	ARRAY(uint8_t) origins;
};

void sites_release_cleanup(struct sites *sites);
enum code_origin sites_origin(struct sites *sites, uint32_t frame);

/* A stack of the wakers kind without the waker; any other stack whole. */
struct stack stack_of_waiter(const struct profile *profile, struct stack stack);

/* The site's index in the stack, or stack.depth if it has no frame. Where a stripped program has a name a few calls
 * further out, that frame is the site, since an address alone tells the reader nothing. */
size_t sites_find(struct sites *sites, struct stack stack);

/* The index of the function by which the stack enters the C library for the last time, such as fdatasync. Without one,
 * that of the function that the site calls; else stack.depth. */
size_t sites_find_call(struct sites *sites, struct stack stack);

/* The index of the function by which a script calls a native library, such as sqlite3_step; else stack.depth. */
size_t sites_find_library(struct sites *sites, struct stack stack);

enum hidden_frames {
	HIDE_KERNEL = 1 << 0,
	/* With the C and C++ libraries. */
	HIDE_RUNTIME = 1 << 1,
	HIDE_UNNAMED = 1 << 2,
	HIDE_INLINED = 1 << 3,
};

/* Adds those in a list such as "kernel,unnamed". False if it is empty or has another word. */
bool hidden_frames_parse(const char *list, unsigned *hidden);
bool frame_is_hidden(const struct frame *frame, unsigned hidden);
