/* .NET's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "libcoreclr.so|libclrjit.so|libSystem.Native.so|libhost*.so|dotnet",
	.scripts = "System.*|Interop.*|Internal.*|Microsoft.AspNetCore.*|Microsoft.Extensions.*|IL_STUB_*|Stub:*")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"System.Threading.LowLevelLifoSemaphore.Wait*|*.GateThread.GateThreadStart|*.TimerQueue.TimerThread|"
		"*.SocketAsyncEngine.EventLoop")
RUNTIME_CLUE(REASON_NONE, CLUE_JOIN,
		"System.Threading.Thread.Join")
RUNTIME_CLUE(REASON_TIMER, CLUE_SLEEP,
		"System.Threading.Thread.Sleep*")
/* clang-format on */
