#include <stdint.h>

#include "options/choices.h"
#include "options/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(options_free) struct options *options = NULL;
	if (options_new(&options))
		return 0;

	struct choices choices = { .options = options };
	struct problem problem = { "" };
	int err = config_parse("input", bytes, size, choices_apply_entry, &choices, &problem);
	if (!err)
		err = choices_finish(&choices, &problem);
	if (err == -EINVAL && !problem.text[0])
		abort();
	return 0;
}
