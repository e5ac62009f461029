# The programs with no shared library, for any Linux, and the release archives that hold them. They are cross-built with
# clang against Debian 12's static libraries, so the result does not depend on the host.

STATIC_ARCHES ?= x86_64 aarch64
STATIC := build/static
RELEASE := build/release
STATIC_TLS_LIBS := -lgnutls -lno-pkcs11 -lhogweed -lnettle -lgmp -ltasn1 -lidn2 -lunistring
static_cc = $(CLANG) --target=$(1)-linux-gnu --sysroot=$(abspath $(STATIC)/libraries-$(1)/root) -fuse-ld=lld \
	-Wno-unused-command-line-argument

$(STATIC)/libraries-%/versions: packaging/static/fetch.sh
	$(call say,FETCH,$(@D))
	$< $(if $(filter aarch64,$*),arm64,amd64) $(@D)

$(STATIC)/libraries-%/built: $(STATIC)/libraries-%/versions packaging/static/libraries.sh $(wildcard packaging/static/*.c)
	$(call say,LIBS,$(@D))
	+CC='$(call static_cc,$*)' TLS_LIBS='$(STATIC_TLS_LIBS)' packaging/static/libraries.sh $*-linux-gnu $(@D)
	touch $@

static_make = $(MAKE) --no-print-directory BUILD=$(STATIC)/$(1) CC='$(call static_cc,$(1))' AR=llvm-ar \
	CFLAGS='-O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2' \
	LDFLAGS='-static-pie -Wl,--build-id=sha1,-z,now,--wrap=getaddrinfo' \
	LDLIBS='-lcurl -lhost-names $(STATIC_TLS_LIBS) -lbz2 -lz'

programs-%: $(STATIC)/libraries-%/built
	+$(call static_make,$*) all

# The manual pages take their options from the programs that can run here.
archive-%: programs-% programs-$(ARCH)
	rm -rf $(STATIC)/$*/tree
	+$(call static_make,$*) install HELP_BUILD=$(STATIC)/$(ARCH) DESTDIR=$(STATIC)/$*/tree PREFIX=/usr/local
	packaging/static/archive.sh $* $(STATIC)/$*/tree $(STATIC)/libraries-$* $(RELEASE)

rpm-%: archive-%
	$(call say,RPM,$*)
	rpmbuild --quiet -bb --target $* --define '_topdir $(abspath $(STATIC)/$*/rpm)' --define '_rpmdir $(abspath $(RELEASE))' \
		--define '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' --define 'release_version $(VERSION)' \
		--define 'release_tree $(abspath $(STATIC)/$*/tree/ebprofd-$(VERSION)-linux-$*)' packaging/rpm/ebprofd.spec

WRITE_CHECKSUMS = cd $(RELEASE) && sha256sum ebprofd-$(VERSION)-* >SHA256SUMS

.PHONY: static rpm

static: $(STATIC_ARCHES:%=archive-%) ## build static programs, and their archives in build/release (STATIC_ARCHES)
	$(WRITE_CHECKSUMS)

rpm: $(STATIC_ARCHES:%=rpm-%) ## build those too, and RPM packages of them
	$(WRITE_CHECKSUMS)
