/* The way into the helper: the only header of this folder that a main() includes. */
#pragma once

/* main() calls this before anything else. In the helper, which is this same program, it does not return. */
void helper_run_if_asked(int argc, char **argv);
