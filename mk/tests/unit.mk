# Each tests/unit/FOLDER/NAME.c is one cmocka program. So is tests/replay/scenes.c.

UNIT_SOURCES := $(wildcard tests/unit/*/*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%) $(BUILD)/replay/scenes
# Every unit test can make these fail: see tests/unit/allocation.h.
WRAPPED_ALLOCATORS := malloc calloc realloc reallocarray strdup strndup asprintf

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/allocation.o $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(WRAPPED_ALLOCATORS:%=-Wl,--wrap=%) $^ -lcmocka $(EBPROFD_LIBS) $(EBPROF_LIBS) $(LDLIBS) -o $@

$(BUILD)/obj/tests/unit/%.o: ALL_CPPFLAGS += -Itests/unit

.PHONY: unit-tests test-unit

unit-tests: $(UNIT_TESTS)

test-unit: unit-tests ## run the unit tests
	EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) unit --suite $(if $(SANITIZE),sanitized,unit) $(UNIT_TESTS)

-include $(UNIT_SOURCES:%.c=$(BUILD)/obj/%.d) $(BUILD)/obj/tests/unit/allocation.d
