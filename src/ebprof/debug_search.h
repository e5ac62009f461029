/* Finds the files of a build ID: in the user's directories under any name, on this host, and from debuginfod. */
#pragma once

#include "object/object.h"

struct debug_search;

/* Whether DEBUGINFOD_URLS names a server. */
bool debug_search_has_server(void);

/* Reads the build ID of every file beneath the directories, which must outlive it. Logs what is wrong. */
int debug_search_new(const char *const *directories, size_t count, struct debug_search **ret);
void debug_search_free(struct debug_search *search);
DEFINE_CLEANUP(struct debug_search *, debug_search_free)

/* Opens the build with its debug files attached. path is where its process had it. Offsets from ret_certain_end on
 * may be misread, as survey_make_stand_in() explains. -ENOENT if no file of that build is found. */
int debug_search_open(struct debug_search *search, struct objects *objects, const char *build_id, const char *path,
		      struct object **ret, uint64_t *ret_certain_end);

/* As object_attach_split(). These files have no build ID, so they are found by name. */
bool debug_search_attach_split(struct debug_search *search, struct object *object);
