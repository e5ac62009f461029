# The settings are here, and the rules in mk/, one file for each job. Run `make help` for the targets.

VERSION := $(shell cat VERSION)
PREFIX ?= /usr/local
BUILD ?= build$(if $(SANITIZE),/sanitize-$(SANITIZE))
CFLAGS ?= -O2 -g
CLANG ?= clang
# The distribution's Python, which has the packages of packaging/packages.txt; another may be first on the PATH.
PYTHON ?= /usr/bin/python3
# On Ubuntu the bpftool on the PATH is a wrapper that works only with the tools of the running kernel installed.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) $(shell command -v bpftool) $(wildcard /usr/sbin/bpftool) bpftool)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
# SANITIZE=1 for ASan and UBSan, or SANITIZE=thread.
SANITIZERS := $(if $(filter thread,$(SANITIZE)),-fsanitize=thread, \
	$(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all))
ALL_CPPFLAGS = -D_GNU_SOURCE -DEBPROFD_VERSION='"$(VERSION)"' -Iinclude -Isrc -isystem $(BUILD)/generated $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -ffunction-sections -fdata-sections $(WARNINGS) $(SANITIZERS) $(CFLAGS)
ALL_LDFLAGS = -pthread -Wl,--as-needed -Wl,--gc-sections $(SANITIZERS) $(LDFLAGS)

# Code that has no unwind table is followed instruction by instruction, which on x86-64 takes a decoder.
DECODER_LIBS := $(if $(filter x86_64,$(ARCH)),-lZydis)
COMMON_LIBS := $(DECODER_LIBS) -ldw -lelf -liberty -llzma -lzstd -ldeflate -lz -ljansson -lprotobuf-c -lm
EBPROFD_LIBS := -lbpf $(COMMON_LIBS)
EBPROF_LIBS := -lmicrohttpd -lcurl -ldebuginfod $(COMMON_LIBS)

SOURCES := $(shell find src -name '*.c' | LC_ALL=C sort)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
MAINS := $(filter %/main.o,$(OBJECTS))
PROGRAMS := $(MAINS:$(BUILD)/obj/src/%/main.o=$(BUILD)/%)
ARCHIVE := $(BUILD)/internal.a

ifndef V
.SILENT:
endif
say = $(if $(V),:,printf '  %-8s %s\n' '$(1)' '$(2)')

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: $(PROGRAMS) ## build ebprofd and ebprof into build/

# The others wait for its GENERATED_HEADERS. Their own order does not matter: they share targets, and use each other's
# variables only in recipes.
include mk/generated.mk
include $(filter-out mk/generated.mk,$(wildcard mk/*.mk mk/tests/*.mk))

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list the targets
	sed -n 's/^\([a-z0-9_.-]*\):.*## \(.*\)/\1|\2/p' Makefile mk/*.mk mk/tests/*.mk | awk -F'|' '{ printf "  %-22s %s\n", $$1, $$2 }'
