/* For --alloc: finds the allocators in the targets' files, and keeps programs on them. Other processes that map the
 * same files are not probed, and pay nothing. */
#pragma once

#include "base/notes.h"
#include "resolve/resolver.h"

struct allocators;

int allocators_new(struct resolver *resolver, struct allocators **ret);
void allocators_free(struct allocators *allocators);

/* Before a command's exec: programs the files that it is known to need. */
void allocators_prepare_command(struct allocators *allocators, pid_t pid, const char *program);

/* Probes what the process has mapped, and goes on doing so as it maps more. */
void allocators_follow(struct allocators *allocators, uint32_t pid);

/* Call it after the history has caught up. */
void allocators_refresh(struct allocators *allocators);

/* What is missing from the window's allocations, and why. */
void allocators_take_notes(struct allocators *allocators, struct notes *into);
