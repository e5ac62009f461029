# Each tests/bench/NAME.py is one benchmark. What it needs built goes in as `bench-programs: FILE...`.

BENCH_SUPPORT := harness costs loads
BENCH ?= $(filter-out $(BENCH_SUPPORT),$(basename $(notdir $(sort $(wildcard tests/bench/*.py)))))

.PHONY: bench bench-programs

bench-programs: e2e-programs

bench: bench-programs ## run the benchmarks beside their peers (BENCH=NAME for one; BENCH_FLAGS=--quick for a trial)
	status=0; \
	for name in $(BENCH); do \
		EBPROFD_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e $(PYTHON) tests/bench/$$name.py $(BENCH_FLAGS) || status=1; \
	done; \
	exit $$status
