/* Jansson, with ownership through scope. */
#pragma once

#include <jansson.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(json_t *, json_decref)
