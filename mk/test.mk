# Every suite leaves JUnit files in $(RESULTS), and the closing line is their sum.

# The distribution's Python, which has the packages of packaging/packages.txt; another may be first on the PATH.
PYTHON ?= /usr/bin/python3
RESULTS ?= build/results
RUN_TESTS = $(PYTHON) tests/runner/run.py --results $(RESULTS)

# A file in mk/ adds what the end-to-end tests need built: `e2e-programs: FILE...`.
.PHONY: test test-unit test-e2e e2e-programs

test: ## run the unit tests, plain and under ASan and UBSan, the fuzz targets briefly, and the end-to-end tests
	rm -rf $(RESULTS)
	status=0; \
	for suite in test-unit $(if $(SANITIZE),,'test-unit SANITIZE=1') test-fuzz test-e2e; do \
		$(MAKE) --no-print-directory $$suite || status=1; \
	done; \
	$(RUN_TESTS) sum && exit $$status

test-unit: unit-tests ## run the unit tests
	EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) unit --suite $(if $(SANITIZE),sanitized,unit) $(UNIT_TESTS)

e2e-programs: all

test-e2e: e2e-programs ## run the end-to-end tests (TESTS="..." is passed to pytest)
	EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) pytest -- $(or $(TESTS),tests/e2e)
