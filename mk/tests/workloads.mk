# Programs whose profile is known beforehand. NAME.c in one of these folders becomes $(BUILD)/workloads/NAME,
# built as distributions build, without frame pointers; NAME-fp has them. They are never sanitized: that would add
# frames.

WORKLOAD_FOLDERS := tests/workloads $(addprefix tests/workloads/,memory stress waiting)
WORKLOAD_SOURCES := $(wildcard $(WORKLOAD_FOLDERS:%=%/*.c))
WORKLOAD_HEADERS := $(wildcard $(WORKLOAD_FOLDERS:%=%/*.h))
TWINS := $(addprefix $(BUILD)/workloads/,alpha omega)
WORKLOADS := $(patsubst %.c,$(BUILD)/workloads/%,$(notdir $(WORKLOAD_SOURCES))) $(TWINS) $(TWINS:%=%.so) \
	$(addprefix $(BUILD)/workloads/,split-fp hiccups-fp paths-fp turncoat-fp)
WORKLOAD_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g -pthread -fno-optimize-sibling-calls -fasynchronous-unwind-tables \
	$(filter-out -Wmissing-prototypes,$(WARNINGS)) $(LDFLAGS)
WITH_FRAME_POINTERS := -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer

define build_workload
	$(call say,CC,$@)
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -Itests/workloads $(1) $< -o $@
endef

define workload_rules
$$(BUILD)/workloads/%: $(1)/%.c $$(WORKLOAD_HEADERS)
	$$(call build_workload,-fomit-frame-pointer)

$$(BUILD)/workloads/%-fp: $(1)/%.c $$(WORKLOAD_HEADERS)
	$$(call build_workload,$$(WITH_FRAME_POINTERS))
endef

$(foreach folder,$(WORKLOAD_FOLDERS),$(eval $(call workload_rules,$(folder))))

$(TWINS): tests/workloads/twins/twin.c $(WORKLOAD_HEADERS)
	$(call build_workload,-fomit-frame-pointer -fno-pie -no-pie -DWORK=$(@F)_work)

$(TWINS:%=%.so): tests/workloads/twins/twin.c $(WORKLOAD_HEADERS)
	$(call build_workload,-fomit-frame-pointer -fPIC -shared -DWORK=$(basename $(@F))_work)

.PHONY: workloads
workloads: $(WORKLOADS)
e2e-programs guest-workloads: workloads

# Checks the unwinder after every instruction of a program.
STEPPER_OBJECTS := $(addprefix $(BUILD)/obj/tests/workloads/unwind/,stepper.o tracee.o)

$(BUILD)/workloads/stepper: $(STEPPER_OBJECTS) $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(COMMON_LIBS) $(LDLIBS) -o $@

workloads: $(BUILD)/workloads/stepper $(BUILD)/workloads/obstacles-fp

-include $(STEPPER_OBJECTS:.o=.d)

# For the fuzzer: rules in .debug_frame alone, and no index of .eh_frame.
build/named/obstacles.untabled: tests/workloads/obstacles.c tests/workloads/workload.h
	$(call say,CC,$@)
	mkdir -p $(@D)
	gcc -D_GNU_SOURCE -O2 -g1 -fno-asynchronous-unwind-tables -Wl,--no-eh-frame-hdr $< -o $@

fuzzers: build/named/obstacles.untabled

e2e-programs: $(BUILD)/bench/words

$(BUILD)/bench/words: tests/bench/programs/words.rs
	$(call say,RUSTC,$@)
	mkdir -p $(@D)
	MAKEFLAGS= rustc -C opt-level=3 $< -o $@
