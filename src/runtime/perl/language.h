#pragma once

#include "runtime/script/script.h"

extern const struct script_language perl_language;
