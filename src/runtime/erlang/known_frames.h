/* Erlang's and Elixir's own frames; see runtime/known_frames.h. The arity's slash tells them from other languages'. */
/* clang-format off */
RUNTIME_CODE(
	.files = "beam.smp|erl_child_setup|inet_gethost",
	.folders = "*/erlang/lib/*",
	.scripts = "Stub:*|erlang:*/*|erts_*:*/*|prim_*:*/*|init:*/*|erl_prim_loader:*/*|error_handler:*/*|code:*/*|"
		"code_server:*/*|proc_lib:*/*|gen:*/*|gen_*:*/*|supervisor:*/*|application*:*/*|lists:*/*|maps:*/*|"
		"ets:*/*|dets*:*/*|timer:*/*|file:*/*|file_server:*/*|file_io_server:*/*|raw_file_io*:*/*|filelib:*/*|"
		"filename:*/*|io:*/*|io_lib*:*/*|string:*/*|unicode*:*/*|binary:*/*|re:*/*|sets:*/*|ordsets:*/*|"
		"dict:*/*|orddict:*/*|gb_*:*/*|queue:*/*|proplists:*/*|rand:*/*|os:*/*|rpc:*/*|erpc:*/*|inet*:*/*|"
		"socket:*/*|ssl*:*/*|tls_*:*/*|crypto:*/*|zlib:*/*|logger*:*/*|httpd*:*/*|httpc*:*/*|ranch*:*/*|"
		"cowboy*:*/*")
RUNTIME_CODE(
	.scripts = "elixir:*/*|elixir_*:*/*|Kernel.*/*|Enum.*/*|Enumerable.*/*|Stream.*/*|List.*/*|Map.*/*|MapSet.*/*|"
		"Keyword.*/*|String.*/*|Regex.*/*|File.*/*|IO.*/*|Code.*/*|Process.*/*|Task.*/*|Agent.*/*|"
		"GenServer.*/*|Logger.*/*|anonymous fn/* in Kernel.*|anonymous fn/* in Enum*.*|"
		"anonymous fn/* in Stream.*|anonymous fn/* in Task.*|Plug.*/*|Phoenix.*/*|Bandit.*/*|Ecto.*/*|"
		"DBConnection.*/*")
RUNTIME_CLUE(REASON_NONE, CLUE_IDLE,
		"Stub:scheduler|erts_check_io|erts_sys_main_thread")
RUNTIME_CLUE(REASON_LOCK, CLUE_LOCK,
		"ethr_rwmutex_r*lock|erts_proc_lock_failed")
/* clang-format on */
