#!/bin/sh
# Usage: packaging/static/fetch.sh ARCHITECTURE FOLDER
# Unpacks Debian 12's static libraries into FOLDER/root, and the sources of those that it does not ship in a usable form
# into FOLDER/sources. apt checks their signatures. Nothing is installed on the host, and root is not needed.
set -eu
architecture=$1
folder=$2

release=bookworm
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
libraries="libc6-dev libgcc-12-dev libbpf-dev libelf-dev libdw-dev libiberty-dev liblzma-dev libzstd-dev zlib1g-dev
	libbz2-dev libdeflate-dev libjansson-dev libxxhash-dev libprotobuf-c-dev libmicrohttpd-dev libgnutls28-dev
	libunistring-dev"
sources="curl elfutils"
[ "$architecture" != amd64 ] || {
	libraries="$libraries libzycore-dev"
	sources="$sources zydis"
}

mirror() {
	# shellcheck disable=SC2016 # The format is apt's own.
	apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed 1q
}

private_apt() {
	apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" \
		-o APT::Install-Recommends=false -o APT::Sandbox::User=root -o Acquire::Languages=none -o Acquire::Retries=3 \
		-o "Dir::Cache=$folder/apt" -o "Dir::State=$folder/apt" -o "Dir::State::status=$folder/apt/status" \
		-o "Dir::Etc::SourceList=$folder/apt/sources.list" -o Dir::Etc::SourceParts=- "$@"
}

main=${DEBIAN_MIRROR:-$(mirror Debian)}
[ -n "$main" ] || {
	echo "fetch.sh: apt knows no Debian mirror here; run apt-get update, or set DEBIAN_MIRROR to a mirror's URL" >&2
	exit 1
}
security=${DEBIAN_SECURITY_MIRROR:-$(mirror Debian-Security)}

rm -rf "$folder"
mkdir -p "$folder/apt/lists/partial" "$folder/apt/archives/partial" "$folder/root/usr/lib" "$folder/sources"
folder=$(realpath "$folder")
touch "$folder/apt/status"
for type in deb deb-src; do
	echo "$type [signed-by=$keyring] $main $release main"
	echo "$type [signed-by=$keyring] ${security:-${main%/}-security} $release-security main"
done >"$folder/apt/sources.list"
private_apt --error-on=any update

# shellcheck disable=SC2086 # A list of words.
private_apt --yes --download-only install $libraries
ln -s usr/lib "$folder/root/lib"
for package in "$folder"/apt/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder/root"
	dpkg-deb --show "$package"
done >"$folder/versions"
# With no shared library there, not even a configure script's test can link one.
find "$folder/root/usr/lib" -name '*.so*' ! -type d -delete

cd "$folder/sources"
for source in $sources; do
	private_apt --download-only --only-source source "$source"
	dpkg-source -q --no-copy --no-check --extract "$source"_*.dsc "$source"
	printf '%s\t%s\n' "$source" "$(sed -n '/^Version: /{s///p;q}' "$source"_*.dsc)" >>"$folder/versions"
done
rm -rf "$folder/apt"
