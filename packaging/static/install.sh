#!/bin/sh
# Installs the files beside this script. It restarts the services that were running, and starts no other.
set -eu

usage() {
	cat <<-EOF
		Usage: sudo ./install [--prefix DIR] [--root DIR] [--uninstall]

		  --prefix DIR  where the programs, units and manual go (default: /usr/local)
		  --root DIR    install into a tree that is not running, such as an image
		  --uninstall   remove them again; the config and the profiles stay
	EOF
}

fail() {
	echo "install: $1" >&2
	exit "${2:-1}"
}

prefix=/usr/local
root=
action=install_files
while [ $# -gt 0 ]; do
	case $1 in
	--prefix | --root)
		[ $# -gt 1 ] || fail "$1 needs a directory" 2
		if [ "$1" = --root ]; then root=$2; else prefix=${2%/}; fi
		shift
		;;
	--prefix=*) prefix=${1#*=} ;;
	--root=*) root=${1#*=} ;;
	--uninstall) action=remove_files ;;
	-h | --help) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
	shift
done

# The prefix is written into the units.
case $prefix in
*[!A-Za-z0-9/._+-]* | [!/]*) fail "--prefix must be an absolute path of letters, digits and / . _ + -" 2 ;;
esac
case $root in
'' | /*) ;;
*) root=$PWD/$root ;;
esac
cd "$(dirname "$0")"
files=$(sed 's/^[0-9a-f]*  //' SHA256SUMS)

# A new file takes the old one's name at once, so a daemon that is running keeps its program.
put() {
	mkdir -p "${2%/*}" || fail "cannot write to ${2%/*}; run it with sudo, or choose another --prefix"
	case $1 in
	*.service) sed "s|=/usr/local/bin/|=$prefix/bin/|" "$1" ;;
	*) cat "$1" ;;
	esac >"$2.new" || fail "cannot write $2; run it with sudo, or choose another --prefix"
	if [ "${1%%/*}" = bin ]; then chmod 755 "$2.new"; fi
	mv -f "$2.new" "$2"
}

install_files() {
	sha256sum -c SHA256SUMS >/dev/null || fail "the archive is damaged; download it again"
	[ -n "$root" ] || bin/ebprof --version >/dev/null 2>&1 ||
		fail "these programs do not run here; take the archive for $(uname -m), and unpack it where programs may run"

	umask 022
	for file in $files; do
		case $file in
		etc/*) [ -e "$root/$file" ] || put "$file" "$root/$file" ;;
		*) put "$file" "$root$prefix/$file" ;;
		esac
	done
	echo "Installed into $root$prefix. To try it: sudo $prefix/bin/ebprofd --check"
	if [ -n "$root" ] || [ ! -d /run/systemd/system ]; then return; fi

	systemd-sysusers "$prefix/lib/sysusers.d/ebprofd.conf"
	case $prefix in
	/usr | /usr/local) ;;
	*) systemctl --quiet link "$prefix"/lib/systemd/system/ebprof*.service ;;
	esac
	systemctl daemon-reload
	systemctl try-restart ebprofd.service ebprof-serve.service ebprof-push.service
	echo "To run it as a service: sudo systemctl enable --now ebprofd"
}

remove_files() {
	if [ -z "$root" ] && [ -d /run/systemd/system ] && [ -e "$prefix/bin/ebprofd" ]; then
		# Stopped first: to disable a unit that was linked from another prefix makes systemd forget it.
		systemctl stop ebprofd.service ebprof-serve.service ebprof-push.service
		systemctl --quiet disable ebprofd.service ebprof-serve.service ebprof-push.service
	fi
	for file in $files; do
		[ "${file%%/*}" = etc ] || rm -f "$root$prefix/$file"
	done
	[ -n "$root" ] || [ ! -d /run/systemd/system ] || systemctl daemon-reload
	echo "Removed from $root$prefix. /etc/ebprofd and /var/lib/ebprofd were kept."
}

$action
