#!/bin/sh
# Usage: packaging/deb.sh FOLDER   Builds the Debian package from a copy of the sources, and leaves it in FOLDER.
set -eu
out=$1
version=$(cat VERSION)
work=$out/deb/ebprofd-$version

command -v dh >/dev/null || {
	echo "deb.sh: debhelper is missing; run sudo ./quickstart install build package" >&2
	exit 1
}

rm -rf "$out/deb"
mkdir -p "$work"
cp -a LICENSE Makefile README.md VERSION bpf docs include mk packaging src systemd tests "$work"
cp -a packaging/debian "$work"
sed -i "s/@BUILD_DEPENDS@/$(sed -n 's/^build  *//p' packaging/packages.txt | paste -sd,)/" "$work/debian/control"
cat >"$work/debian/changelog" <<EOF
ebprofd ($version) unstable; urgency=medium

  * Version $version.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(git log -1 --format=%cD 2>/dev/null || date -R)
EOF

if ! (cd "$work" && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign) >"$out/deb/log" 2>&1; then
	tail -n 30 "$out/deb/log" >&2
	exit 1
fi
rm -f "$out"/ebprofd_*.deb
mv "$out"/deb/ebprofd_*.deb "$out"
ls "$out"/ebprofd_*.deb
