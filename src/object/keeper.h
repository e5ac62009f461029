/* The owner's end of the keeper, the unprivileged process that starts and ends parsers. Safe from any thread.
 * Starting a program closes the descriptors that it inherits, and closing a file on a dead FUSE mount never returns. So
 * a daemon makes one keeper, before it opens any file of a target, and keeps it through reloads. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

struct keeper;
struct wire_start;

/* The process is started with the first parser. */
int keeper_new(struct keeper **ret);
void keeper_free(struct keeper *keeper);
DEFINE_CLEANUP(struct keeper *, keeper_free)

/* ret_socket leads to the new parser. */
int keeper_start_parser(struct keeper *keeper, const struct wire_start *start, pid_t *ret_pid, int *ret_socket);
void keeper_end_parser(struct keeper *keeper, pid_t parser);

/* 0 while there is none. */
pid_t keeper_pid(struct keeper *keeper);
