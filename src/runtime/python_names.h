/* Names a recorded Python frame. Its function and file are in the record. Its line, and before 3.11 its class, are read
 * from the process and remembered; if that has gone or the code has been freed, the name goes without them. */
#pragma once

#include "base/table.h"
#include "process/process.h"
#include "runtime/name.h"
#include "runtime/python_record.h"
#include "runtime/python_version.h"
#include "target/io.h"

struct python_names {
	struct target_io *io;
	bool lines;
	struct table details;
	size_t detail_bytes;
};

struct python_names python_names_of(struct target_io *io, bool lines);

/* It can be used again afterwards. */
void python_names_release(struct python_names *names);

/* A record, and where it came from. */
struct python_source {
	const struct process *process;
	const struct python_version *version;
	struct python_process python;
	struct python_record record;
};

void python_names_get(struct python_names *names, const struct python_source *source, struct python_frame_item frame,
		      struct runtime_name *ret);

/* Whether it is a frame of CPython's own making, which its tracebacks leave out too. */
bool python_names_is_hidden(const struct python_record *record, struct python_frame_item frame);
