# Every unit test can make allocations fail: see tests/unit/allocation.h.

WRAPPED_ALLOCATORS := malloc calloc realloc reallocarray strdup strndup asprintf

$(UNIT_TESTS): $(BUILD)/obj/tests/unit/allocation.o
$(BUILD)/unit/%: ALL_LDFLAGS += $(WRAPPED_ALLOCATORS:%=-Wl,--wrap=%)

-include $(BUILD)/obj/tests/unit/allocation.d
