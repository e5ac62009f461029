# Every suite leaves JUnit files in $(RESULTS), and the closing line is their sum.

RESULTS ?= build/results
RUN_TESTS = $(PYTHON) tests/runner/run.py --results $(RESULTS)

# Makes the targets one after another, whatever -j says. One that fails does not stop the later ones.
in_turn = status=0; for goal in $(1); do $(MAKE) --no-print-directory $$goal || status=1; done; [ $$status = 0 ]

.PHONY: test test-programs

# Built all at once, since nothing may compile beside the tests that measure time.
test-programs: unit-tests e2e-programs asan-programs

test: ## run the unit tests, the fuzz targets briefly and the end-to-end tests, plain and under the sanitizers
	rm -rf $(RESULTS)
	+$(call in_turn,test-programs test-unit test-sanitized test-fuzz test-e2e); \
		status=$$?; $(RUN_TESTS) sum && exit $$status
