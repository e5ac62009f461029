# The end-to-end tests. What they need built goes in as `e2e-programs: FILE...`.

# Most of them spend their time waiting. Those marked `alone` would disturb others, or be disturbed, and run afterwards.
TEST_JOBS ?= 3
RUN_E2E = EBPROFD_BUILD=$(abspath $(BUILD)) $(RUN_TESTS) pytest

.PHONY: e2e-programs test-e2e test-e2e-together test-e2e-alone

e2e-programs: all $(BUILD)/speedscope/installed

$(BUILD)/speedscope/installed: $(addprefix tests/speedscope/,package.json package-lock.json)
	$(call say,NPM,speedscope)
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	touch $@

test-e2e: e2e-programs ## run the end-to-end tests (TESTS="..." is passed to pytest)
	+$(if $(TESTS),$(RUN_E2E) -- $(TESTS),$(call in_turn,test-e2e-together test-e2e-alone))

test-e2e-together: e2e-programs
	$(RUN_E2E) -- --numprocesses $(TEST_JOBS) -m 'not alone' tests/e2e

test-e2e-alone: e2e-programs
	$(RUN_E2E) --suite e2e-alone -- -m alone tests/e2e
