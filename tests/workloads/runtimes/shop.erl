%% Scenes with known stacks: erl -noshell -run shop main SCENE SECONDS. It says "ready", plays after a line of input,
%% and says "done". Most calls are followed by something, since a tail call would leave no frame.
-module(shop).
-export([main/1, count_up/1, fill/2]).

main([Scene, Seconds]) ->
    Play = scene(list_to_atom(Scene)),
    io:put_chars("ready\n"),
    io:get_line(""),
    Play(round(1000 * list_to_float(Seconds))),
    io:put_chars("done\n"),
    timer:sleep(infinity).

scene(business) -> fun(Ms) -> repeat(fun trade/1, Ms) end;
scene(twins) -> fun(Ms) -> repeat(fun twins/1, Ms) end;
scene(deep) -> fun(Ms) -> repeat(fun deep/1, Ms) end;
scene(reload) ->
    Modules = list_to_tuple([part(Number) || Number <- lists:seq(1, 40)]),
    fun(Ms) -> repeat(fun(Turn) -> reload(element(1 + Turn rem 40, Modules)) end, Ms) end;
scene(stuck) -> fun(_) -> stuck(fun(Path) -> {prim_file:read_file(Path)} end) end;
scene(dozing) ->
    ok = erlang:load_nif(os:getenv("SHOP_NIF"), 0),
    fun(_) -> stuck(fun(_) -> {fill(0, 1000)} end) end;
scene(native) ->
    ok = erlang:load_nif(os:getenv("SHOP_NIF"), 0),
    fun(Ms) -> repeat(fun(_) -> {fill(200000, 0)} end, Ms) end;
scene(compiler) ->
    fun(Ms) -> repeat(fun(_) -> {ok, shop, _} = compile:file(os:getenv("SHOP_SOURCE"), [binary]) end, Ms) end;
scene(httpd) ->
    ok = inets:start(),
    {ok, Server} = inets:start(httpd, [{port, 0}, {bind_address, {127, 0, 0, 1}}, {server_name, "shop"},
                                       {server_root, "/"}, {document_root, code:lib_dir(inets)}]),
    [{port, Port}] = httpd:info(Server, [port]),
    Url = "http://127.0.0.1:" ++ integer_to_list(Port) ++ "/ebin/inets.app",
    {ok, _} = httpc:request(Url),
    fun(Ms) -> repeat(fun(_) -> {ok, _} = httpc:request(get, {Url, [{"connection", "close"}]}, [], []) end, Ms) end.

%% For so much CPU time.
repeat(Work, Ms) -> repeat(Work, element(1, statistics(runtime)) + Ms, 0).

repeat(Work, End, Turn) ->
    Work(Turn),
    case element(1, statistics(runtime)) < End of
        true -> repeat(Work, End, Turn + 1);
        false -> ok
    end.

count_up(Count) -> count_up(Count, 0).

count_up(0, Sum) -> Sum;
count_up(Count, Sum) -> count_up(Count - 1, (Sum * 31 + Count) band 16#ffff).

trade(Turn) ->
    Sold = sell(Turn),
    Audited = audit(Turn),
    {Sold, Audited, 'größe'(Turn), compare(Turn), search(Turn), litter(Turn)}.

sell(Turn) -> {count_up(300000 + Turn)}.
audit(Turn) -> {count_up(100000 + Turn)}.
'größe'(Turn) -> {lists:map(fun(Count) -> {count_up(Count)} end, [50000 + Turn, 50000])}.

%% An operator calls C without storing the stack's pointer, and a BIF with.
compare(Turn) -> {same(lists:duplicate(500, {Turn, 1.5}), lists:duplicate(500, {Turn + 0, 1.5}), 100, 0)}.
same(_, _, 0, Count) -> Count;
same(A, B, Left, Count) when A =:= B -> same(A, B, Left - 1, Count + 1);
same(A, B, Left, Count) -> same(A, B, Left - 1, Count).

search(Turn) -> {erlang:md5(binary:copy(<<Turn>>, 200000))}.
litter(Turn) -> {length(lists:seq(Turn, Turn + 20000))}.

%% Each makes room on the stack where the other's return addresses still lie.
twins(0) -> twins(1);
twins(Turn) -> both(Turn, 20000).
both(_, 0) -> ok;
both(Turn, Left) -> both(left(Turn) + right(Turn, Left, Turn + 1, Left + 1), Left - 1).
left(Turn) -> left_inner(Turn) band 7.
left_inner(Turn) -> left_core(Turn) + 1.
left_core(Turn) -> left_leaf(Turn) + 1.
left_leaf(Turn) -> Turn + 1.
right(A, B, C, D) ->
    {E, F, G} = {A * B + C * D, A * C + B * D, A * D + B * C},
    (right_leaf(A) + E + F + G) band 7.
right_leaf(Turn) -> Turn + 2.

deep(Turn) -> {straight(3000 + Turn rem 2), zig(3000), straight(300000)}.
straight(0) -> count_up(1000000);
straight(Depth) -> straight(Depth - 1) + 1.
zig(0) -> count_up(1000000);
zig(Depth) -> zag(Depth) + 1.
zag(Depth) -> zig(Depth - 1) + 2.

%% Versions of one module, each with names of its own. A new one is put where a purged one was.
part(Number) ->
    Text = io_lib:format("-module(part). -export([outer_~b/0]). outer_~b() -> {inner_~b()}. "
                         "inner_~b() -> {shop:count_up(300000)}.", lists:duplicate(4, Number)),
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, part, Code} = compile:forms(forms(Tokens, [])),
    {list_to_atom("outer_" ++ integer_to_list(Number)), list_to_atom("call_" ++ integer_to_list(Number rem 3)), Code}.

forms([], []) -> [];
forms([{dot, _} = Dot | Rest], Seen) -> [element(2, erl_parse:parse_form(lists:reverse([Dot | Seen]))) | forms(Rest, [])];
forms([Token | Rest], Seen) -> forms(Rest, [Token | Seen]).

reload({Outer, Caller, Code}) ->
    code:purge(part),
    {module, part} = code:load_binary(part, "part", Code),
    case Caller of
        call_0 -> {call_0(Outer)};
        call_1 -> {call_1(Outer)};
        call_2 -> {call_2(Outer)}
    end.

call_0(Outer) -> {part:Outer()}.
call_1(Outer) -> {part:Outer()}.
call_2(Outer) -> {part:Outer()}.

%% Prints its own backtrace, the root first, and then does not come back.
stuck(Block) ->
    spawn(fun() -> {lists:foldl(fun(Path, _) -> {nest(Block, Path, 3)} end, ok, [os:getenv("SHOP_FIFO"), never])} end),
    timer:sleep(infinity).

nest(Block, Path, 0) ->
    erlang:system_flag(backtrace_depth, 64),
    {current_stacktrace, Frames} = process_info(self(), current_stacktrace),
    Names = [io_lib:format("~w:~w/~b ", [Module, Name, Arity]) || {Module, Name, Arity, _} <- lists:reverse(Frames)],
    io:put_chars([Names, "\n"]),
    {Block(Path)};
nest(Block, Path, Depth) -> {catch nest(Block, Path, Depth - 1)}.

%% shop_nif.c
fill(_Turns, _Seconds) -> erlang:nif_error(not_loaded).
