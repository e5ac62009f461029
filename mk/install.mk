# What `make install` puts on a host. The Debian package is made from it too.

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# Debug sections are most of the size. The symbols stay, so that ebprofd is named in its own profiles.
STRIP_DEBUG ?= llvm-strip --strip-debug
# The manual pages take their options from --help. For a cross build, name a native build here.
HELP_BUILD ?= $(BUILD)

UNITS := $(notdir $(wildcard systemd/*.service))
CONFIGS := ebprofd.conf ebprof.env
FILL_IN = sed 's|@BINDIR@|$(BINDIR)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g; s|@VERSION@|$(VERSION)|g'

# Each row is SOURCE:DESTINATION.
INSTALLED_PROGRAMS = $(foreach name,ebprofd ebprof,$(BUILD)/$(name):$(BINDIR)/$(name))
INSTALLED_TEXTS = \
	$(foreach unit,$(UNITS),systemd/$(unit):$(UNITDIR)/$(unit)) \
	systemd/ebprofd.sysusers:$(SYSUSERSDIR)/ebprofd.conf \
	$(BUILD)/man/ebprofd.8:$(DATADIR)/man/man8/ebprofd.8 \
	$(BUILD)/man/ebprof.1:$(DATADIR)/man/man1/ebprof.1 \
	packaging/completions/ebprofd.bash:$(DATADIR)/bash-completion/completions/ebprofd \
	packaging/completions/ebprofd.bash:$(DATADIR)/bash-completion/completions/ebprof \
	packaging/completions/ebprofd.zsh:$(ZSHDIR)/_ebprofd \
	packaging/completions/ebprofd.fish:$(DATADIR)/fish/vendor_completions.d/ebprofd.fish \
	packaging/completions/ebprofd.fish:$(DATADIR)/fish/vendor_completions.d/ebprof.fish
ZSHDIR ?= $(DATADIR)/zsh/site-functions

.PHONY: man install uninstall

man: $(BUILD)/man/ebprofd.8 $(BUILD)/man/ebprof.1

$(BUILD)/man/%: packaging/man/%.in packaging/man/options.sh $(PROGRAMS)
	$(call say,MAN,$@)
	mkdir -p $(@D)
	packaging/man/options.sh $(HELP_BUILD)/$(basename $*) >$@.options
	sed -e '/^@OPTIONS@$$/{r $@.options' -e 'd}' $< >$@

install: all man ## install the programs, units, config, manual and completions (PREFIX, DESTDIR)
	set -e; for row in $(INSTALLED_PROGRAMS); do \
		install -D -m 755 $${row%%:*} "$(DESTDIR)$${row#*:}"; \
		$(STRIP_DEBUG) "$(DESTDIR)$${row#*:}"; \
	done
	set -e; for row in $(INSTALLED_TEXTS); do \
		$(FILL_IN) $${row%%:*} | install -D -m 644 /dev/stdin "$(DESTDIR)$${row#*:}"; \
	done
	set -e; for name in $(CONFIGS); do \
		test -e "$(DESTDIR)$(SYSCONFDIR)/ebprofd/$$name" || \
			install -D -m 644 systemd/$$name "$(DESTDIR)$(SYSCONFDIR)/ebprofd/$$name"; \
	done
	$(if $(DESTDIR),,echo 'To run it as a service: systemd-sysusers && systemctl daemon-reload && systemctl enable --now ebprofd')

uninstall: ## remove what was installed, but for the config and the profiles
	for row in $(INSTALLED_PROGRAMS) $(INSTALLED_TEXTS); do rm -f "$(DESTDIR)$${row#*:}"; done
