/* Reading a JVM from the daemon: the notes of notes.h, texts, and the JVM's packed numbers. */
#pragma once

#include "base/reader.h"
#include "target/reader.h"

#define HOTSPOT_MEMORY struct target_reader *
#define HOTSPOT_READ(memory, to, size, address) target_read(memory, address, to, size)
#include "runtime/hotspot/notes.h"

/* A C string, cut to fit. */
bool hotspot_read_text(struct target_reader *memory, uint64_t address, char *ret, size_t size);

/* As much as can be read of `size` bytes, whose end may lie past the end of a mapping. */
struct reader hotspot_read_some(struct target_reader *memory, uint64_t address, void *buffer, size_t size);

/* One number in the JVM's UNSIGNED5 coding, as that version writes it. */
uint32_t hotspot_unpack(struct reader *reader, int version);
int32_t hotspot_unpack_signed(struct reader *reader, int version);
