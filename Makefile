# The two programs are built here; tests, checks and packages are in mk/. Run `make help` for the targets.

VERSION := $(shell cat VERSION)
PREFIX ?= /usr/local
BUILD ?= build$(if $(SANITIZE),/sanitize)
CFLAGS ?= -O2 -g
CLANG ?= clang
# On Ubuntu the bpftool on the PATH is a wrapper that works only with the tools of the running kernel installed.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) $(shell command -v bpftool) $(wildcard /usr/sbin/bpftool) bpftool)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
ALL_CPPFLAGS = -D_GNU_SOURCE -DEBPROFD_VERSION='"$(VERSION)"' -Iinclude -Isrc -isystem $(BUILD)/generated $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -ffunction-sections -fdata-sections $(WARNINGS) $(SANITIZERS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed -Wl,--gc-sections $(SANITIZERS) $(LDFLAGS)

COMMON_LIBS := -ldw -lelf -liberty -llzma -lzstd -ldeflate -lz -ljansson -lprotobuf-c -lm
EBPROFD_LIBS := -lbpf $(COMMON_LIBS)
EBPROF_LIBS := -lmicrohttpd -lcurl -ldebuginfod $(COMMON_LIBS)

SOURCES := $(shell find src -name '*.c' | LC_ALL=C sort)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
MAINS := $(filter %/main.o,$(OBJECTS))
PROGRAMS := $(MAINS:$(BUILD)/obj/src/%/main.o=$(BUILD)/%)
ARCHIVE := $(BUILD)/internal.a

# A file in mk/ adds to these: headers that must exist before anything compiles, and objects made from generated source.
GENERATED_HEADERS :=
GENERATED_OBJECTS :=

ifndef V
.SILENT:
endif
say = $(if $(V),:,printf '  %-8s %s\n' '$(1)' '$(2)')

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: $(PROGRAMS) ## build ebprofd and ebprof into build/

include $(sort $(wildcard mk/*.mk))

$(BUILD)/obj/%.o: %.c | $(GENERATED_HEADERS)
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MD -MP -c $< -o $@

$(ARCHIVE): $(filter-out $(MAINS),$(OBJECTS)) $(GENERATED_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/ebprofd: LIBS = $(EBPROFD_LIBS)
$(BUILD)/ebprof: LIBS = $(EBPROF_LIBS)
$(PROGRAMS): $(BUILD)/%: $(BUILD)/obj/src/%/main.o $(ARCHIVE)
	$(call say,LINK,$@)
	$(CC) $(ALL_LDFLAGS) $^ $(LIBS) $(LDLIBS) -o $@

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the targets
	sed -n 's/^\([a-z0-9_.-]*\):.*## \(.*\)/\1|\2/p' Makefile mk/*.mk | awk -F'|' '{ printf "  %-22s %s\n", $$1, $$2 }'

-include $(OBJECTS:.o=.d)
