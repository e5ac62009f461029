/* Java's own frames; see runtime/known_frames.h. */
/* clang-format off */
RUNTIME_CODE(
	.files = "java|libjvm.so|libjli.so|libjava.so|libnio.so|libnet.so|libzip.so|libjimage.so",
	.scripts = "java.*|javax.*|jakarta.*|jdk.*|sun.*|com.sun.net.*|com.sun.org.*|com.sun.crypto.*|"
		"com.sun.jmx.*|com.sun.management.*|com.sun.proxy.*|kotlin.*|kotlinx.*|scala.*|"
		"clojure.lang.*|org.apache.tomcat.*|org.apache.catalina.*|org.apache.coyote.*|"
		"org.apache.jasper.*|org.apache.juli.*|org.apache.el.*|org.apache.naming.*|"
		"org.eclipse.jetty.*|io.netty.*|Stub:*|java/*|jdk/*|sun/*|Interpreter|call_stub|"
		"StubRoutines*|I2C/C2I*|*table stub|*Blob")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"*ThreadPoolExecutor.getTask|*ThreadPoolExecutor::getTask|*ForkJoinPool.awaitWork|"
		"*TimerThread.mainLoop|*ReferenceQueue.remove*|*waitForReferencePendingList|"
		"JVM_WaitForReferencePendingList|*QueuedThreadPool$Runner.idleJobPoll|"
		"*ReservedThread.reservedWait|*ReservedThread.waitForTask|"
		"*ManagedSelector$SelectorProducer.select|*NioEndpoint$Poller.run|*StandardServer.await|"
		"*NioEventLoop.select|*SingleThreadEventExecutor.takeTask|*Reference.tryHandlePending|"
		"CompileQueue::get|VMThread::wait_for_operation")
RUNTIME_CLUE(REASON_NONE, CLUE_RESULT,
		"*FutureTask.get|*CompletableFuture.get|*CompletableFuture.join|*BlockingQueue.put")
RUNTIME_CLUE(REASON_NONE, CLUE_JOIN,
		"java.lang.Thread.join|*DestroyJavaVM")
RUNTIME_CLUE(REASON_TIMER, CLUE_SLEEP,
		"JVM_Sleep*|java.lang.Thread.sleep*")
RUNTIME_CLUE(REASON_LOCK, CLUE_LOCK,
		"ObjectMonitor::enter")
/* clang-format on */
