# The unit tests under ASan and UBSan, and the daemon itself under those and under TSan.
# The fuzz targets' objects have the first two, so they are used again.

TSAN_BUILD := build/tsan
TSAN_SETTINGS = BUILD=$(TSAN_BUILD) SANITIZE=thread CC='$(CLANG)' CFLAGS='-O1 -gline-tables-only'
# The tests that have this mark go through every thread and every kind, and do not mind a slow daemon.
RUN_SANITIZED = $(RUN_E2E) --suite $(1) -- --daemon=$(2)/ebprofd --numprocesses $(TEST_JOBS) -m sanitized tests/e2e

.PHONY: asan-programs tsan-programs test-sanitized test-asan test-tsan

# Two makes must not build in one folder at once, so this one waits for the fuzzers'.
asan-programs: fuzzers
	$(MAKE) --no-print-directory $(FUZZ_SETTINGS) unit-tests $(FUZZ_BUILD)/ebprofd

tsan-programs:
	$(MAKE) --no-print-directory $(TSAN_SETTINGS) $(TSAN_BUILD)/ebprofd

test-sanitized: ## run the unit tests under ASan and UBSan
	$(MAKE) --no-print-directory $(FUZZ_SETTINGS) test-unit

test-asan: e2e-programs ## run some end-to-end tests with the daemon under ASan and UBSan
	$(MAKE) --no-print-directory $(FUZZ_SETTINGS) $(FUZZ_BUILD)/ebprofd
	$(call RUN_SANITIZED,asan,$(FUZZ_BUILD))

test-tsan: e2e-programs tsan-programs ## run the same with the daemon under TSan
	$(call RUN_SANITIZED,tsan,$(TSAN_BUILD))
