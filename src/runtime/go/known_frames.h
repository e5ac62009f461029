/* Go's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.functions = "runtime.*|runtime/*|syscall.*|internal/*|sync.*|sync/*|os.*|os/*|io.*|bufio.*|net.*|net/*|"
		"time.*|crypto/tls.*|database/sql.*|golang.org/x/sys/*|golang.org/x/net/*|golang.org/x/sync/*|"
		"vendor/golang.org/*|google.golang.org/grpc.*|google.golang.org/grpc/*")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"runtime.findRunnable|runtime.findrunnable|runtime.stopm|runtime.stoplockedm|runtime.sysmon|"
		"runtime.templateThread|runtime.notetsleepg")
/* clang-format on */
