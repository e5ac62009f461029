# The BPF object is built with clang and embedded in the daemon as a skeleton.

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The BPF target has no system headers of its own, and needs only the kernel's portable ones.
BPF_INCLUDES = $(shell $(CC) -v -E -x c - </dev/null 2>&1 | sed -n '/^\#include <\.\.\.>/,/^End of/s/^ \(\/.*\)/-idirafter \1/p')
BPF_FLAGS = -target bpf -mcpu=v2 -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ibpf -Isrc -I$(BUILD)/bpf $(BPF_INCLUDES)
SKELETON := $(BUILD)/generated/ebprofd.skel.h
GENERATED_HEADERS += $(SKELETON)

WALKERS := $(sort $(wildcard src/runtime/*/walker.bpf.h))

# The preprocessor cannot make #include lines from the table of runtimes.
$(BUILD)/bpf/walkers.h: include/abi/runtimes.h $(WALKERS)
	mkdir -p $(@D)
	printf '#include "%s"\n' $(WALKERS:src/%=%) >$@

$(BUILD)/bpf/ebprofd.unlinked.o: bpf/ebprofd.bpf.c $(BUILD)/bpf/walkers.h $(shell find bpf include $(dir $(WALKERS)) -name '*.h')
	$(call say,BPF,$<)
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c $< -o $@

# Linking drops the DWARF, and keeps the BTF.
$(BUILD)/bpf/ebprofd.o: $(BUILD)/bpf/ebprofd.unlinked.o
	$(BPFTOOL) gen object $@ $<

$(SKELETON): $(BUILD)/bpf/ebprofd.o
	mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name ebprofd_bpf >$@
