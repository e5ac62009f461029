# Each tests/fuzz/FOLDER/NAME.c is one libFuzzer target. It starts from the files in tests/fuzz/seeds/NAME, if any.
# The targets need clang and their own flags, so they are built by a second make into a folder of their own.

FUZZ_SOURCES := $(wildcard tests/fuzz/*/*.c)
FUZZ ?= $(basename $(notdir $(FUZZ_SOURCES)))
FUZZ_SECONDS ?= 300
FUZZ_RUNS ?= 20000
FUZZ_BUILD := build/fuzz
FUZZ_SETTINGS = BUILD=$(FUZZ_BUILD) SANITIZE=1 CC='$(CLANG)' CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link'

$(foreach source,$(FUZZ_SOURCES),$(eval $(BUILD)/fuzzers/$(basename $(notdir $(source))): $(BUILD)/obj/$(source:.c=.o)))
$(BUILD)/obj/tests/fuzz/%.o: ALL_CPPFLAGS += -Itests/fuzz

$(BUILD)/fuzzers/%: $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(ARCHIVE) $(EBPROFD_LIBS) $(EBPROF_LIBS) $(LDLIBS) -o $@

.PHONY: fuzzers fuzz test-fuzz

fuzzers:
	$(if $(FUZZ),$(MAKE) --no-print-directory $(FUZZ_SETTINGS) $(FUZZ:%=$(FUZZ_BUILD)/fuzzers/%))

fuzz: fuzzers ## fuzz every parser for FUZZ_SECONDS (FUZZ=NAME for one)
	$(RUN_TESTS) fuzz --corpus $(FUZZ_BUILD)/corpus --seconds $(FUZZ_SECONDS) $(FUZZ:%=$(FUZZ_BUILD)/fuzzers/%)

test-fuzz: fuzzers ## a short, seeded run of every fuzz target
	$(RUN_TESTS) fuzz --runs $(FUZZ_RUNS) $(FUZZ:%=$(FUZZ_BUILD)/fuzzers/%)

-include $(FUZZ_SOURCES:%.c=$(BUILD)/obj/%.d)
