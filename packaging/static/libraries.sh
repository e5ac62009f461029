#!/bin/sh
# Usage: CC=COMPILER packaging/static/libraries.sh TRIPLET FOLDER
# Builds, into the root that fetch.sh left in FOLDER, the libraries that Debian has in no form that links statically.
set -eu
triplet=$1
folder=$(realpath "$2")
here=$(realpath "$(dirname "$0")")
root=$folder/root
libraries=$root/usr/lib/$triplet
flags="-O2 -ffunction-sections -fdata-sections -w"

# Usage: archive NAME FLAG_OR_SOURCE...
archive() (
	name=$1
	shift
	mkdir -p "$folder/objects/$name"
	cd "$folder/objects/$name"
	# shellcheck disable=SC2086 # Both are lists of words.
	$CC $flags -c "$@"
	llvm-ar rcs "$libraries/lib$name.a" ./*.o
)

# Debian's libcurl.a needs Kerberos, which has no static library. This one speaks HTTP alone. Distributions disagree on
# the name of the file of CA certificates, but all have it in /etc/ssl/certs.
build_curl() (
	mkdir -p "$folder/objects/curl"
	cd "$folder/objects/curl"
	PKG_CONFIG=false "$folder/sources/curl/configure" --host="$triplet" --prefix="$root/usr" --libdir="$libraries" \
		CC="$CC" CFLAGS="$flags" LDFLAGS=-static LIBS="$TLS_LIBS" AR=llvm-ar RANLIB=llvm-ranlib \
		--disable-shared --disable-dependency-tracking --with-gnutls="$root/usr" \
		--without-ca-bundle --with-ca-path=/etc/ssl/certs \
		--without-brotli --without-zstd --without-libpsl --without-libidn2 --without-nghttp2 --without-librtmp \
		--disable-dict --disable-ftp --disable-gopher --disable-imap --disable-ldap --disable-mqtt --disable-pop3 \
		--disable-rtsp --disable-smb --disable-smtp --disable-telnet --disable-tftp --disable-ntlm --disable-manual
	make -C lib install
	make -C include install
)

archive no-pkcs11 "$here/no_pkcs11.c"
archive host-names "$here/host_names.c"
build_curl >"$folder/curl.log" 2>&1 || {
	tail -n 30 "$folder/curl.log" >&2
	exit 1
}

# The client is one file, which wants little of what elfutils' configure script would write.
elfutils=$folder/sources/elfutils
mkdir -p "$folder/objects/config"
printf '#define PACKAGE_NAME "elfutils"\n#define PACKAGE_VERSION "%s"\n#define HAVE_ERROR_H 1
#define HAVE_DECL_MEMPCPY 1\n#define HAVE_DECL_MEMRCHR 1\n#define HAVE_DECL_POWEROF2 1\n#define HAVE_DECL_RAWMEMCHR 1
#define HAVE_DECL_REALLOCARRAY 1\n#include "eu-config.h"\n' \
	"$(sed -n 's/^elfutils\t//p' "$folder/versions")" >"$folder/objects/config/config.h"
cp "$elfutils/debuginfod/debuginfod.h.in" "$root/usr/include/elfutils/debuginfod.h"
archive debuginfod -D_GNU_SOURCE -I"$folder/objects/config" -I"$elfutils/lib" -I"$root/usr/include/elfutils" \
	"$elfutils/debuginfod/debuginfod-client.c"

if [ -d "$folder/sources/zydis" ]; then
	zydis=$folder/sources/zydis
	cp -r "$zydis/include/Zydis" "$root/usr/include"
	archive Zydis -DZYDIS_STATIC_BUILD -DNDEBUG -I"$zydis/src" "$zydis/src/Decoder.c" "$zydis/src/DecoderData.c" \
		"$zydis/src/Register.c" "$zydis/src/SharedData.c"
fi
rm -rf "$folder/objects"
