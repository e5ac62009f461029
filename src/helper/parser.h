/* The process that maps and parses files. */
#pragma once

#include "wire/wire.h"

/* Confines this process, and answers requests until the socket is closed. */
void parser_serve(int socket, const struct wire_start *start);
