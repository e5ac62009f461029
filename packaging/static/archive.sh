#!/bin/sh
# Usage: packaging/static/archive.sh ARCH TREE LIBRARIES FOLDER
# Packs what `make install` left in TREE, an installer, and the licences of the libraries, as an archive in FOLDER.
set -eu
name=ebprofd-$(cat VERSION)-linux-$1
tree=$2
libraries=$3
out=$4
top=$tree/$name

mkdir -p "$top/licenses" "$out"
mv "$tree"/usr/local/* "$tree/etc" "$top"
cp -r LICENSE README.md docs "$top"
install -m 755 packaging/static/install.sh "$top/install"

cp "$libraries/versions" "$top/licenses"
for folder in "$libraries"/root/usr/share/doc/* "$libraries"/sources/*; do
	for file in "$folder/copyright" "$folder/debian/copyright"; do
		[ ! -f "$file" ] || cp "$file" "$top/licenses/${folder##*/}"
	done
done
(cd "$top" && find bin etc lib share -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum >SHA256SUMS)

tar -C "$tree" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX \
	--mtime="@$(git log -1 --format=%ct 2>/dev/null || date +%s)" -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"
