/* A profile directory that is open for writing. The daemon may be root while another user owns the directory and can
 * change it at any moment, so all work goes through descriptors, and no link inside it is followed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/log.h"

#define DIRECTORY_FILE_MODE 0640

struct directory {
	int fd; /* holds the lock; -1 when closed */
	uid_t owner;
	gid_t group;
};

/* Creates it if need be, and locks it. -EBUSY if another daemon has it. */
int directory_open(const char *path, struct directory *ret, struct problem *problem);
void directory_close(struct directory *directory);

/* False once it has been removed, moved or mounted over. */
bool directory_is_at(const struct directory *directory, const char *path);

/* The folder of the day in which time_ns falls, created if need be. A descriptor, or an error. */
int directory_open_day(const struct directory *directory, uint64_t time_ns);

/* Hands a new file to the directory's owner and group, as far as we may. */
void directory_give(const struct directory *directory, int fd, mode_t mode);

/* Says that the path cannot be written, why, and what to do. Returns err. */
int directory_explain(const char *path, int err, struct problem *problem);

struct descriptor_path {
	char text[64];
};

/* A short path to an open file, or with a name, to a file in an open directory. name may be NULL. */
struct descriptor_path descriptor_path(int fd, const char *name);
