/* Whom a goroutine waits for, from the receiver of a method of Go's own library. These types have kept their first
 * fields since long before Go 1.18, and what is read is checked. */
#pragma once

#include "profile/labels.h"
#include "runtime/go/layout.h"

#define GO_PEER_BYTES 136

struct go_peer {
	enum socket_role role;
	/* As a thread's wait would have it: "tcp 10.0.0.7:5432". Empty if it is not known. */
	char text[GO_PEER_BYTES];
};

struct go_peer go_peer_read(struct target_reader *memory, enum go_method method, uint64_t receiver);
