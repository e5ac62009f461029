#include "helper/elf/demangle.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(free) char *symbol = strndup(size ? (const char *)data : "", size);
	char text[48];

	assert(symbol);
	demangle(symbol, text, sizeof(text));
	assert(strlen(text) < sizeof(text) && !*text == !*symbol);
	return 0;
}
