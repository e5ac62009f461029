/* Erlang's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "beam.smp")
/* clang-format on */
