/* What the reports' JSON forms share. A function that makes a value gives NULL when out of memory. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/description.h"

/* In the description's unit: a whole number where it is one. */
json_t *json_output_weight(const struct description *description, uint64_t weight);

/* Takes the value over, and may be given NULL. */
int json_output_write(json_t *value, FILE *stream);
