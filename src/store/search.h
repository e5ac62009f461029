/* Finds the profile directories in a folder that holds those of several hosts. */
#pragma once

#include "base/array.h"
#include "base/log.h"

#define SEARCH_MAX_DEPTH 6
#define SEARCH_MAX_FOLDERS 20000

typedef ARRAY(char *) search_paths;

void search_paths_release(search_paths *paths);

/* Appends `path` itself if it has a day's folder, or if none is found beneath it; else those beneath it, sorted.
 * Links and hidden folders are passed over. */
int search_directories(const char *path, search_paths *paths, struct problem *problem);
