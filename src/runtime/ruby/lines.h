/* Reads the line of an instruction from the table that Ruby keeps for each piece of code. */
#pragma once

#include "target/reader.h"

/* The address is that of its insns_info. 0 if it cannot be read. */
uint32_t ruby_read_line(struct target_reader *memory, uint64_t address, uint32_t position);
