/* Node's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "node|nodejs|libnode.so*|libuv.so*|libv8*",
	.functions = "v8::*|node::*|Builtins_*|uv_*",
	.scripts = "*(node:*|* (native)|Builtin:*|BytecodeHandler:*|Stub:*")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"uv__io_poll|uv_run|node::*PlatformWorkerThread|node::*StartIoThreadMain")
RUNTIME_CLUE(REASON_NONE, CLUE_RESULT,
		"node::InternalCallbackScope::*|*MakeCallback*")
RUNTIME_CLUE(REASON_NONE, CLUE_RUNS_CHILD,
		"node::SyncProcessRunner::*")
/* clang-format on */
