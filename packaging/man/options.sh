#!/bin/sh
# Usage: options.sh PROGRAM   Turns the program's --help into roff, so that its manual page cannot fall behind.
set -eu

to_roff() {
	sed 's/\\/\\e/g; s/-/\\-/g; s/^[.'\'']/\\\&&/' | awk -v level="$1" '
		function leave_example() { if (example) print ".EE"; example = 0 }
		/^Usage: / { leave_example(); print ".PP\n.B " substr($0, 8); next }
		/^Examples:$/ { print ".PP\n.EX"; example = 1; next }
		/^$/ { leave_example(); paragraph = 1; next }
		example { print; next }
		/^[A-Z].*:$/ || /^Kinds|^Targets/ { sub(/:$/, ""); print level "\n" $0; paragraph = 0; next }
		/^ +\\-/ && !/^       / {
			sub(/^ +/, "")
			match($0, /^(\\-[A-Za-z], )*\\-\\-[a-z\\-]+( [A-Z][^ ]*| [a-z]+\|[^ ]*)?/)
			print ".TP\n.B " substr($0, 1, RLENGTH)
			$0 = substr($0, RLENGTH + 1)
			paragraph = 0
		}
		{ sub(/^ +/, ""); if (paragraph) print ".PP"; paragraph = 0; if ($0 != "") print }
		END { leave_example() }'
}

overview=$("$1" --help)
commands=$(echo "$overview" | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
if [ -z "$commands" ]; then
	echo "$overview" | sed '1,/^Usage: /d' | to_roff .SS
	exit
fi

# What the commands share is told once.
for command in $commands; do
	echo ".SS ebprof $command"
	"$1" "$command" --help | sed '/^Choosing samples:/,/^The format is told/d; 1s/^[^:]*: \(.\)\(.*\)/\u\1\2./' | to_roff .PP
done
echo '.SH CHOOSING SAMPLES'
echo "$overview" | sed '1,/^Choosing samples:/d' | to_roff .SS
