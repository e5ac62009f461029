/* Finds the daemon's own folders and files among whatever else a directory holds. */
#pragma once

#include "base/array.h"
#include "store/stem.h"

typedef ARRAY(uint64_t) listing_times;

/* Appends the midnight of each day that has a folder, oldest first. */
int listing_days(int directory_fd, listing_times *days);

/* A number that changes when a file comes or goes in any day's folder. 0 if the directory cannot be read. */
uint64_t listing_fingerprint(int directory_fd);

/* Opens the folder of the day in which time_ns falls, never through a symbolic link. A descriptor, or an error. */
int listing_open_day(int directory_fd, uint64_t time_ns);

/* A result other than 0 ends the listing and is returned. */
typedef int listing_visitor(int day_fd, const char *name, const struct stem_parts *parts, void *context);

/* Visits the files that have one of our names and belong to this day, in any order. A missing day has none. */
int listing_files(int directory_fd, uint64_t day_ns, listing_visitor *visitor, void *context);

/* For qsort() on times, or on structs that begin with one. */
int listing_compare_times(const void *left, const void *right);
