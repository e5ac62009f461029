/* Perl's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "perl|perl5*|libperl*",
	.folders = "*/perl/*|*/perl5/*|*/perl-base/*",
	.functions = "Perl_*|PerlIO*",
	.scripts = "IO::*|Net::*|HTTP::Tiny::*|LWP::*|DBI::*|DBD::*|IPC::*")
/* clang-format on */
