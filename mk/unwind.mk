# Code that has no unwind table is followed instruction by instruction, which on x86-64 takes a decoder.

ifeq ($(ARCH),x86_64)
COMMON_LIBS += -lZydis
EBPROFD_LIBS += -lZydis
EBPROF_LIBS += -lZydis
endif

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
