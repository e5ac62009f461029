# What the tests and benchmarks of the pages need built.

e2e-programs: $(BUILD)/tools/write_events

$(BUILD)/tools/write_events: $(BUILD)/obj/tests/tools/write_events.o $(ARCHIVE)
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(EBPROF_LIBS) $(LDLIBS) -o $@

-include $(BUILD)/obj/tests/tools/write_events.d

.PHONY: test-firefox

test-firefox: all $(BUILD)/tools/write_events ## run all the tests of the pages in Firefox
	EBPROF_BROWSER=firefox EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) pytest --suite firefox -- \
		$(filter-out %_firefox.py,$(wildcard tests/e2e/pages/test_browser*.py))
