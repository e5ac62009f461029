/* Tokens, passwords and keys come from files, so that they show in no list of processes. Free the results. */
#pragma once

#include "base/log.h"

/* The text of a file of up to a megabyte, without a byte-order mark. */
int secret_read(const char *path, char **ret, struct problem *problem);

/* The one line of such a file, without the space around it. It is not empty and is safe in an HTTP header. */
int secret_read_line(const char *path, char **ret, struct problem *problem);
