#compdef ebprofd ebprof
# Commands and options are read from --help.

local -a command described
if [[ $service == ebprof ]]; then
	if ((CURRENT == 2)); then
		described=(${(f)"$($words[1] --help | sed -En '/^Commands:/,/^$/s/^  ([a-z]+) +/\1:/p')"})
		_describe command described
		return
	fi
	command=($words[2])
fi

local -i dashes=${words[(i)--]}
if ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	return
fi

case $words[CURRENT-1] in
--pid | -p) _pids ;;
--kind) _values kind cpu offcpu wall wakers locks faults alloc event goroutines ;;
--group-by) _values -s , label process thread pid tid cmdline cgroup unit container pod namespace state reason object socket none ;;
--unwind) _values method auto fp dwarf ;;
--resume-hook) _values hook auto tracepoint fentry kprobe none ;;
*)
	if [[ $PREFIX == -* ]]; then
		described=(${(f)"$($words[1] $command --help 2>/dev/null | sed -En 's/^ {2,6}(-., )*(--[a-z-]+) +/\2:/p')"})
		_describe option described
	else
		_files
	fi
	;;
esac
