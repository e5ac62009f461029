# Completion of ebprofd and ebprof for fish. Commands and options are read from --help.

function __ebprofd_options
    set -l words (commandline -opc)
    string match -q '*ebprofd' $words[1]; and set words $words[1]
    $words[1..2] --help 2>/dev/null | sed -En 's/^ {2,6}(-., )*(--[a-z-]+) +/\2\t/p'
end

function __ebprof_commands
    set -l words (commandline -opc)
    $words[1] --help | sed -En '/^Commands:/,/^$/s/^  ([a-z]+) +/\1\t/p'
end

complete -c ebprof -n __fish_use_subcommand -f -a '(__ebprof_commands)'
complete -c ebprofd -c ebprof -n 'string match -q -- "-*" (commandline -ct)' -a '(__ebprofd_options)'
complete -c ebprofd -c ebprof -l group-by -x -a 'process thread pid tid cmdline cgroup unit container pod namespace state reason object socket none'
complete -c ebprof -l kind -x -a 'cpu offcpu wall wakers locks faults alloc event goroutines'
complete -c ebprofd -s p -l pid -x -a '(__fish_complete_pids)'
complete -c ebprofd -l unwind -x -a 'auto fp dwarf'
complete -c ebprofd -l resume-hook -x -a 'auto tracepoint fentry kprobe none'
