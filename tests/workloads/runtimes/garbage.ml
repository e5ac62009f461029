(* Says "ready". Then, for each line on stdin, it makes garbage for a fifth of a second and reports. *)
let[@inline never] allocate () = List.length (List.init 100_000 Float.of_int)

let[@inline never] turn () =
  let stop = Sys.time () +. 0.2 in
  while Sys.time () < stop do
    ignore (Sys.opaque_identity (allocate ()))
  done

let () =
  print_endline "ready";
  while In_channel.input_line stdin <> None do
    turn ();
    print_endline "{}"
  done
