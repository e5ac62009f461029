# Every suite leaves JUnit files in $(RESULTS), and the closing line is their sum.

# The distribution's Python, which has the packages of packaging/packages.txt; another may be first on the PATH.
PYTHON ?= /usr/bin/python3
RESULTS ?= build/results
# Most end-to-end tests spend their time waiting.
TEST_JOBS ?= 3
RUN_TESTS = $(PYTHON) tests/runner/run.py --results $(RESULTS)

# A file in mk/ adds what the end-to-end tests need built: `e2e-programs: FILE...`.
.PHONY: test test-unit test-sanitized test-e2e e2e-programs

test: ## run the unit tests, plain and under ASan and UBSan, the fuzz targets briefly, and the end-to-end tests
	rm -rf $(RESULTS)
	status=0; \
	for suite in test-unit test-sanitized test-fuzz test-e2e; do \
		$(MAKE) --no-print-directory $$suite || status=1; \
	done; \
	$(RUN_TESTS) sum && exit $$status

test-unit: unit-tests ## run the unit tests
	EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) unit --suite $(if $(SANITIZE),sanitized,unit) $(UNIT_TESTS)

# The fuzz targets' objects have both sanitizers, so they need not be built a third time.
test-sanitized: ## run the unit tests under ASan and UBSan
	$(MAKE) --no-print-directory $(FUZZ_SETTINGS) test-unit

e2e-programs: all

test-e2e: e2e-programs ## run the end-to-end tests (TESTS="..." is passed to pytest)
	EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) pytest -- $(or $(TESTS),--numprocesses $(TEST_JOBS) tests/e2e)
