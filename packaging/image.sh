#!/bin/sh
# Usage: packaging/image.sh NAME ARCHIVE   Builds packaging/Containerfile into an OCI archive, with no container engine.
# The first stage starts from $BASE if that is set. Otherwise Debian is bootstrapped, so that no registry is needed.
set -eu
name=$1
archive=$2

command -v buildah >/dev/null || {
	echo "image.sh: buildah is missing; run sudo ./quickstart install package" >&2
	exit 1
}

store=$(mktemp -d "${TMPDIR:-/var/tmp}/ebprofd-image.XXXXXX")
trap 'command buildah unshare rm -rf "$store" 2>/dev/null || rm -rf "$store"' EXIT
trap 'exit 1' HUP INT TERM

buildah() {
	command buildah --root "$store/root" --runroot "$store/run" --storage-driver vfs "$@"
}

if [ -z "${BASE:-}" ]; then
	BASE=localhost/debian:bootstrapped
	mmdebstrap --quiet --variant=apt bookworm "$store/debian.tar"
	container=$(buildah from scratch)
	buildah add --quiet "$container" "$store/debian.tar" / >/dev/null
	buildah commit --quiet --rm "$container" "$BASE" >/dev/null
fi

buildah build --isolation chroot --build-arg "BASE=$BASE" --file packaging/Containerfile --tag "$name" .
rm -f "$archive"
buildah push --quiet "$name" "oci-archive:$archive:$name"
echo "$archive holds $name"
