/* What reports know of each runtime's frames by their names. They read stored profiles, so this is apart from the table
 * in abi/runtimes.h. The includer defines two macros, and each file is a list of their calls:
 *
 *     RUNTIME_CODE(.files = ..., ...)      code that is not the application's; see analysis/activity/site.c
 *     RUNTIME_CLUE(reason, clues, names)   what a frame says about a wait; see analysis/activity/clues.c */
#include "runtime/dotnet/known_frames.h"
#include "runtime/erlang/known_frames.h"
#include "runtime/go/known_frames.h"
#include "runtime/hotspot/known_frames.h"
#include "runtime/perl/known_frames.h"
#include "runtime/php/known_frames.h"
#include "runtime/python/known_frames.h"
#include "runtime/ruby/known_frames.h"
#include "runtime/v8/known_frames.h"
