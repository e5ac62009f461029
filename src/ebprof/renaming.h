/* Copies a profile with some of its native frames replaced, each by a function and the calls inlined into it. */
#pragma once

#include "object/object.h"
#include "profile/profile.h"

struct renaming;

int renaming_new(const struct profile *from, struct renaming **ret);
void renaming_free(struct renaming *renaming);
DEFINE_CLEANUP(struct renaming *, renaming_free)

/* frames are innermost first. They replace the frame, and those inlined into it, wherever they say more. */
int renaming_offer(struct renaming *renaming, uint32_t frame, const struct object_frame *frames, size_t count);

int renaming_finish(struct renaming *renaming, struct profile **ret);
