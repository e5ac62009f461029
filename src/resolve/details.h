/* Reads a record's details: what BPF saw of a wait, and the command line. Nothing here touches a target. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "abi/details.h"
#include "abi/records.h"
#include "profile/labels.h"

/* Room for the mark that a text was cut, and for a socket's protocol. */
#define DETAIL_TEXT_BYTES (MAX_CMDLINE_BYTES + 8)

struct detail_text {
	char text[DETAIL_TEXT_BYTES];
};

/* The reason for the blocked part of a wait, as far as the call and its object tell. Frames may tell more. */
enum wait_reason details_reason(const struct details *details, enum thread_state state);

enum socket_role details_socket_role(const struct details *details);

/* Empty if it is not known, and for a futex, whose name only the process's symbols can give. */
struct detail_text details_object(const struct details *details);

/* As `ps` shows it. `bytes` has a NUL after each argument. Empty if there is nothing but padding. */
struct detail_text details_cmdline(const char *bytes, size_t size, bool is_cut);
