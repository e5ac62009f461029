/* The frames at which stacks begin, known by their code because stripped files do not name them. */
#pragma once

#include "helper/rules/fde.h"

/* The program's or the dynamic loader's first instructions. */
bool start_is_entry(const struct image *image, uint64_t address);

/* A return into __libc_start_call_main() or start_thread(). */
bool start_is_glibc(const struct fde_index *fdes, uint64_t return_address);

/* A return into their counterparts in musl, which have no rules. */
bool start_is_musl(const struct fde_index *fdes, uint64_t return_address);
