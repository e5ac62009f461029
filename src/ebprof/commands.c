#include "ebprof/command.h"

extern const struct command callers_command;
extern const struct command check_command;
extern const struct command convert_command;
extern const struct command critical_path_command;
extern const struct command diff_command;
extern const struct command explain_command;
extern const struct command flame_command;
extern const struct command push_command;
extern const struct command graph_command;
extern const struct command serve_command;
extern const struct command stalls_command;
extern const struct command symbolize_command;
extern const struct command threads_command;
extern const struct command timeline_command;
extern const struct command top_command;
extern const struct command tree_command;

/* In the order of the help. */
/* clang-format off */
const struct command *const commands[] = {
	&explain_command,
	&stalls_command,
	&critical_path_command,
	&flame_command,
	&diff_command,
	&top_command,
	&tree_command,
	&callers_command,
	&graph_command,
	&timeline_command,
	&threads_command,
	&check_command,
	&convert_command,
	&symbolize_command,
	&serve_command,
	&push_command,
	NULL,
};
/* clang-format on */
