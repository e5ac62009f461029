# shellcheck shell=bash
# Completion of ebprofd and ebprof for bash. Commands and options are read from --help.

_ebprofd_values() {
	case $1 in
	--pid | -p) _ebprofd_words "$(cd /proc && compgen -G '[0-9]*')" ;;
	--unit) _ebprofd_words "$(systemctl list-units --type service,scope,slice --plain --no-legend | cut -d' ' -f1)" ;;
	--kind) _ebprofd_words 'cpu offcpu wall wakers locks faults alloc event goroutines' ;;
	--group-by) _ebprofd_words 'process thread pid tid cmdline cgroup unit container pod namespace state reason object socket none' ;;
	--unwind) _ebprofd_words 'auto fp dwarf' ;;
	--resume-hook) _ebprofd_words 'auto tracepoint fentry kprobe none' ;;
	--state) [[ ${COMP_WORDS[0]} == *ebprofd ]] && _ebprofd_words 'sleeping uninterruptible stopped runnable' ;;
	*) return 1 ;;
	esac
}

# Of a list with commas, the last item is completed.
_ebprofd_words() {
	local typed=${COMP_WORDS[COMP_CWORD]}
	local last=${typed##*,}
	mapfile -t COMPREPLY < <(compgen -P "${typed%"$last"}" -W "$1" -- "$last")
}

_ebprofd() {
	local program=${COMP_WORDS[0]} command=()
	if [[ $program == *ebprof ]]; then
		if ((COMP_CWORD == 1)); then
			_ebprofd_words "$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') --help --version"
			return
		fi
		command=("${COMP_WORDS[1]}")
	fi
	if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		[[ $3 != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
	elif ! _ebprofd_values "$3" && [[ $2 == -* ]]; then
		_ebprofd_words "$("$program" "${command[@]}" --help 2>/dev/null | sed -En 's/^ {2,6}(-., )*(--[a-z-]+).*/\2/p')"
	fi
}

complete -o default -F _ebprofd ebprofd ebprof
