/* What a file's functions have in common, for those that can be followed neither to a return nor from a start. */
#pragma once

#include "helper/rules/fde.h"

/* Whether the code around `address` that has no table was built to keep frame pointers. It looks at a few hundred
 * functions, spread over the whole segment, so ask once. */
bool convention_keeps_frame_pointers(const struct fde_index *fdes, uint64_t address);
