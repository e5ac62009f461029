/* .NET's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "libcoreclr.so|libSystem.Native.so|libhost*.so|dotnet",
	.scripts = "System.*")
/* clang-format on */
