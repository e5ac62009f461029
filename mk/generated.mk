# Source that is made at build time: the BPF skeleton, protobuf's packers, and the web assets.

# The BPF object is built with clang and embedded in the daemon, packed, beside its skeleton.
BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The BPF target has no system headers of its own, and needs only the kernel's portable ones.
BPF_INCLUDES = $(shell $(CC) -v -E -x c - </dev/null 2>&1 | sed -n '/^\#include <\.\.\.>/,/^End of/s/^ \(\/.*\)/-idirafter \1/p')
BPF_FLAGS = -target bpf -mcpu=v2 -O2 -g -fdebug-prefix-map=$(CURDIR)=. -Wall -Wextra $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ibpf -Isrc $(BPF_INCLUDES)
SKELETON := $(BUILD)/generated/ebprofd.skel.h
GENERATED_HEADERS := $(SKELETON)

BPF_HEADERS := $(shell find bpf include -name '*.h')
WALKERS := $(sort $(patsubst src/runtime/%/walker.bpf.h,%,$(wildcard src/runtime/*/walker.bpf.h)))

$(BUILD)/bpf/ebprofd.unlinked.o: bpf/ebprofd.bpf.c $(BPF_HEADERS)
	$(call say,BPF,$<)
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bpf/walkers/%.unlinked.o: bpf/walker.bpf.c src/runtime/%/walker.bpf.h
	$(call say,BPF,src/runtime/$*/walker.bpf.h)
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -DWALKER_HEADER='"runtime/$*/walker.bpf.h"' -DWALKER=$*_walk -c $< -o $@

-include $(wildcard $(BUILD)/bpf/*.d $(BUILD)/bpf/walkers/*.d)

# Linking drops the DWARF, and keeps the BTF.
$(BUILD)/bpf/%.o: $(BUILD)/bpf/%.unlinked.o
	$(BPFTOOL) gen object $@ $<

GENERATED_HEADERS += $(addprefix $(BUILD)/generated/,walker_objects.inc main_object.inc)

# For each object NAME.o, the array NAME_packed and the size NAME_bytes that it unpacks to.
define pack_objects
	mkdir -p $(@D)
	for object in $(filter %.o,$^); do \
		name=$$(basename $$object .o); \
		echo "static const unsigned char $${name}_packed[] = {"; \
		gzip -9 -n <$$object | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'; \
		echo "}; enum { $${name}_bytes = $$(wc -c <$$object) };"; \
	done >$@
endef

$(BUILD)/generated/walker_objects.inc: $(WALKERS:%=$(BUILD)/bpf/walkers/%.o) mk/generated.mk
	$(pack_objects)

$(BUILD)/generated/main_object.inc: $(BUILD)/bpf/ebprofd.o mk/generated.mk
	$(pack_objects)

# The skeleton's own copy of the object is not packed, so it is left unused.
$(SKELETON): $(BUILD)/bpf/ebprofd.o mk/generated.mk
	mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name ebprofd_bpf >$@
	sed -i '/s->data = .*elf_bytes/d' $@

# The messages of pprof and of Pyroscope are packed and unpacked by code that protobuf-c generates.
PROTOC_C ?= protoc-c
PROTOS := $(wildcard src/*/*.proto)
GENERATED_OBJECTS := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.o,$(notdir $(PROTOS)))
GENERATED_HEADERS += $(GENERATED_OBJECTS:.o=.h)

vpath %.proto $(dir $(PROTOS))

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	$(call say,PROTOC,$<)
	mkdir -p $(@D)
	$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call say,CC,$<)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c $< -o $@

# The scripts and styles of the pictures are compiled in. The scripts are ES modules, so that they can be checked one
# by one; a page gets them joined in the order given here, without their imports, exports and comments.
ASSETS := $(BUILD)/generated/assets
web = $(addprefix src/web/,$(1))

SCENE_SCRIPTS := $(call web,dom.js format.js pattern.js search.js tree.js branch.js layout.js scene.js)
VIEWER_SCRIPTS := $(SCENE_SCRIPTS) $(call web,chrome.js graph.js table.js toolbar.js viewer.js)
THREADS_SCRIPTS := $(VIEWER_SCRIPTS) $(call web,moment.js) \
	$(call web,$(addprefix threads/,slices.js strip.js lanes.js choices.js details.js span-flame.js threads.js))
SERVE_SCRIPTS := $(THREADS_SCRIPTS) $(call web,chart.js) \
	$(call web,$(addprefix serve/,question.js status.js choices.js pickers.js findings.js page.js))

$(ASSETS)/svg.js: $(SCENE_SCRIPTS) $(call web,svg-frame.js svg.js)
$(ASSETS)/svg.css: $(call web,svg.css)
$(ASSETS)/page.css: $(call web,page.css threads/threads.css serve/serve.css)
$(ASSETS)/flame-page.js: $(VIEWER_SCRIPTS) $(call web,flame-page.js)
$(ASSETS)/timeline-page.js: $(call web,dom.js format.js moment.js chrome.js chart.js timeline-page.js)
$(ASSETS)/threads-page.js: $(THREADS_SCRIPTS) $(call web,threads/page.js)
$(ASSETS)/serve-page.js: $(SERVE_SCRIPTS)

ASSET_FILES := $(addprefix $(ASSETS)/,svg.js svg.css page.css $(addsuffix -page.js,flame timeline threads serve))
GENERATED_HEADERS += $(ASSET_FILES:%=%.inc)

$(ASSET_FILES):
	mkdir -p $(@D)
	sed -e 's/^ *//' -e '/^import .*;$$/d' -e 's/^export //' -e '/^\/\//d' -e '/^\/\*[^/]*\*\/$$/d' \
		-e '/^\/\*\* @typedef .*\*\/$$/d' -e '/^\/\*\*$$/,/^\*\/$$/d' -e '/^$$/d' $^ >$@

$(ASSETS)/%.inc: $(ASSETS)/%
	$(call say,EMBED,$(<F))
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
