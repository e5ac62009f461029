/* Python's own frames; see runtime/known_frames.h. A frame has only its file's base name, so where that is a common
 * one, the function must match too. */
/* clang-format off */
RUNTIME_CODE(
	.files = "python|python2*|python3*|libpython*",
	.folders = "*/lib-dynload/*",
	.functions = "_Py*|Py_*|PyEval_*|PyObject_*|PyThread_*|pymain_*|take_gil",
	.scripts = "* (threading.py)|* (socket.py)|* (socketserver.py)|* (selectors.py)|* (ssl.py)|"
		"* (subprocess.py)|* (base_events.py)|* (selector_events.py)|* (unix_events.py)|"
		"* (runners.py)|* (runpy.py)|* (contextlib.py)|* (synchronize.py)|* (popen_fork.py)|"
		"* (<frozen *|Queue.* (queue.py)|Queue.* (queues.py)|SimpleQueue.* (queues.py)|"
		"_worker (thread.py)|_WorkItem.run (thread.py)|Future.* (_base.py)|Executor.* (_base.py)|"
		"_result_or_cancel (_base.py)|as_completed (_base.py)|wait (_base.py)|"
		"Handle._run (events.py)|BaseHTTPRequestHandler.*|HTTP* (client.py)|"
		"parse_headers (client.py)|_read_headers (client.py)|urlopen (request.py)|OpenerDirector.*|"
		"AbstractHTTPHandler.*|HTTP* (request.py)|_ConnectionBase.*|"
		"Connection._recv* (connection.py)|Connection._send* (connection.py)|BaseProcess.*")
RUNTIME_CLUE(REASON_GIL, 0,
		"take_gil|PyEval_RestoreThread|PyEval_AcquireThread|PyGILState_Ensure")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"_worker (thread.py)|BaseServer.serve_forever (socketserver.py)|"
		"BaseEventLoop._run_once (base_events.py)")
RUNTIME_CLUE(REASON_NONE, CLUE_RESULT,
		"_WorkItem.run (thread.py)|Handle._run (events.py)|Future.result (_base.py)|"
		"Queue.put (queue.py)")
RUNTIME_CLUE(REASON_NONE, CLUE_RUNS_CHILD,
		"Popen._communicate (subprocess.py)|Popen.communicate (subprocess.py)")
RUNTIME_CLUE(REASON_NONE, CLUE_JOIN,
		"Thread.join (threading.py)|_shutdown (threading.py)|Barrier.wait (threading.py)")
/* clang-format on */
