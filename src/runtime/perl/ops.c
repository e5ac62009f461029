/* Perl: finds the interpreter in a file. */
#include "runtime/perl/language.h"
#include "runtime/perl/version.h"

/* False if it has no such variable. */
static bool find_distance(struct object *object, const char *name, uint64_t base, __u64 *ret)
{
	struct object_symbol symbol;

	if (object_find_symbol(object, name, &symbol))
		return false;
	*ret = symbol.address - base;
	return true;
}

static int recognize(struct object *object, struct problem *problem, void *ret_file)
{
	struct script_file *file = ret_file;
	struct perl_process *process = SCRIPT_OWN(struct perl_process, file->settings);
	struct object_symbol symbol;
	uint8_t release;

	if (object_find_symbol(object, "Perl_runops_standard", &file->evaluators[0]) ||
	    object_find_symbol(object, "PL_version", &symbol) ||
	    object_read(object, symbol.address, &release, sizeof(release)))
		return -ENOENT;
	if (release < PERL_FIRST_RELEASE || release > PERL_LAST_RELEASE || release % 2)
		return problem_set(problem, -ENOTSUP, "Perl 5.%u is not a stable release from 5.%u to 5.%u; %s",
				   release, PERL_FIRST_RELEASE, PERL_LAST_RELEASE,
				   release > PERL_LAST_RELEASE ? "a later ebprofd may know it"
							       : "a newer Perl would have names");
	if (!object_facts(object)->is_64_bit)
		return problem_set(problem, -ENOTSUP, "this Perl is a 32-bit build");

	process->has_threads = script_has_symbol(object, "PL_thr_key");
	if (!process->has_threads && !(find_distance(object, "PL_curcop", symbol.address, &process->statement) &&
				       find_distance(object, "PL_curstackinfo", symbol.address, &process->stack)))
		return problem_set(problem, -ENOTSUP, "this Perl was built with -Dusemultiplicity but no threads");
	process->layout = perl_layout_of(release);

	if (object_find_symbol(object, "Perl_runops_debug", &file->evaluators[1]))
		file->evaluators[1] = (struct object_symbol){ 0 };
	file->language = &perl_language;
	file->base = symbol.address;
	return 0;
}

const struct runtime_ops perl_runtime = {
	SCRIPT_OPS,
	.missing_frames = "[missing Perl frames]",
	.blame = "[perl]",
	.file_names = (const char *const[]){ "perl", "libperl", NULL },
	.recognize = recognize,
};
