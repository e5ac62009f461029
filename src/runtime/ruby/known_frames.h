/* Ruby's own frames; see runtime/known_frames.h. A frame has only its file's base name, so where that is a common one,
 * the function must match too. */
/* clang-format off */
RUNTIME_CODE(
	.files = "ruby|ruby3*|ruby4*|libruby*",
	.folders = "*/ruby/*",
	.functions = "rb_vm_*|rb_native_*|vm_exec*|vm_call*",
	.scripts = "* (built-in)|* (<internal:*|* (socket.rb)|* (protocol.rb)|* (timeout.rb)|* (monitor.rb)|"
		"* (buffering.rb)|* (ssl.rb)|* (open3.rb)|* (open-uri.rb)|* (kernel_require.rb)|* (http.rb)|"
		"*read_new (response.rb)|*read_status_line (response.rb)|* (httpserver.rb)|"
		"* (httprequest.rb)|* (httpresponse.rb)|* (prochandler.rb)|* (thread_pool.rb)|* (reactor.rb)|"
		"*start_thread (server.rb)|*accept_client (server.rb)|*watch (utils.rb)|*watcher (utils.rb)|"
		"*read_body (response.rb)|*read_body_0 (response.rb)|*reading_body (response.rb)|"
		"*read_chunked (response.rb)|*inflater (response.rb)|* (generic_request.rb)|* (resolv.rb)|"
		"*Net::*|*ActiveRecord::*|*ActiveSupport::*|*Faraday::*|*RedisClient*|Redis#*|Redis::*|PG::*|"
		"Mysql2::*|*Puma::*|Rack::*|*WEBrick::*|*ConnectionPool*")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"*watch (utils.rb)|*spawn_thread (thread_pool.rb)|*select_loop (reactor.rb)|"
		"*create_timeout_thread (timeout.rb)")
RUNTIME_CLUE(REASON_NONE, CLUE_JOIN,
		"Thread#join (built-in)|Thread#value (built-in)|join (built-in)")
RUNTIME_CLUE(REASON_TIMER, CLUE_SLEEP,
		"Kernel#sleep (built-in)")
/* clang-format on */
