/* The names in an assembly's metadata, as ECMA-335 lays it out. */
#pragma once

#include "target/reader.h"

#define DOTNET_NAME_BYTES 1024

/* A PE file in a process's memory. */
struct dotnet_image {
	uint64_t base;
	/* Its sections are at their addresses, and not where the file has them. */
	bool is_mapped;
};

/* "Acme.Shop.Till.Open", by the rows of the method and its class. False unless the method is that class's. */
bool dotnet_metadata_name(struct target_reader *memory, struct dotnet_image image, uint32_t class, uint32_t method,
			  char ret[DOTNET_NAME_BYTES]);
