#pragma once

#include "runtime/ruby/version.h"
#include "runtime/script/script.h"

extern const struct script_language ruby_language;
