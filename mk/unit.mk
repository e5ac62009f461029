# Each tests/unit/FOLDER/NAME.c is one cmocka program.

UNIT_SOURCES := $(wildcard tests/unit/*/*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ -lcmocka $(EBPROFD_LIBS) $(EBPROF_LIBS) $(LDLIBS) -o $@

$(BUILD)/obj/tests/unit/%.o: ALL_CPPFLAGS += -Itests/unit

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

-include $(UNIT_SOURCES:%.c=$(BUILD)/obj/%.d)
