/* Reading a JVM from the daemon: the notes of notes.h, and the JVM's packed numbers. */
#pragma once

#include "base/reader.h"
#include "target/reader.h"

#define HOTSPOT_MEMORY struct target_reader *
#define HOTSPOT_READ(memory, to, size, address) target_read(memory, address, to, size)
#include "runtime/hotspot/notes.h"

static inline struct reader hotspot_read_some(struct target_reader *memory, uint64_t address, void *buffer, size_t size)
{
	return reader_of(buffer, target_read_some(memory, address, buffer, size));
}

/* One number in the JVM's UNSIGNED5 coding, as that version writes it. */
uint32_t hotspot_unpack(struct reader *reader, int version);
int32_t hotspot_unpack_signed(struct reader *reader, int version);
