#!/bin/sh
# Usage: packaging/image-root.sh BUILD ROOT   Gathers the two programs and only what they need to run.
set -eu
build=$1
root=$2

mkdir -p "$root/usr/bin" "$root/etc" "$root/var/lib/ebprofd"
mkdir -m 1777 "$root/tmp"
for program in ebprofd ebprof; do
	llvm-strip --strip-debug "$build/$program" -o "$root/usr/bin/$program"
done

# For the chart's probes and its init container; `kubectl cp` needs tar.
cp "$(command -v busybox)" "$root/usr/bin"
for applet in cat find grep ls mkdir sh sleep tar wget; do
	ln -s busybox "$root/usr/bin/$applet"
done

for library in $(ldd "$root/usr/bin/ebprofd" "$root/usr/bin/ebprof" "$root/usr/bin/busybox" |
	awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u); do
	cp -L --parents "$library" "$root"
	package=$(dpkg --search "*/${library##*/}" | sed 's/:.*//; q')
	cp -L --parents "/usr/share/doc/$package/copyright" "$root"
done
# glibc loads this itself, to end a thread.
cp -L --parents /usr/lib/*-linux-gnu/libgcc_s.so.1 "$root"
cp -L --parents /etc/ssl/certs/ca-certificates.crt /usr/share/doc/busybox/copyright "$root"
install -D -m 644 LICENSE "$root/usr/share/doc/ebprofd/copyright"

printf 'root:x:0:0::/:\nnobody:x:65534:65534::/:\n' >"$root/etc/passwd"
printf 'root:x:0:\nnogroup:x:65534:\n' >"$root/etc/group"
