# Each tests/bench/NAME.py is one benchmark. What it needs built goes in as `bench-programs: FILE...`.

BENCH_SUPPORT := jit_watch harness costs profilers
BENCH ?= $(filter-out $(BENCH_SUPPORT),$(basename $(notdir $(sort $(wildcard tests/bench/*.py)))))

.PHONY: bench bench-programs

bench-programs: e2e-programs $(BUILD)/bench/empty_hooks

$(BUILD)/bench/empty_hooks: tests/bench/programs/empty_hooks.c
	$(call say,CC,$@)
	mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -Itests/workloads $< -lbpf -o $@

bench: bench-programs ## run the benchmarks beside their peers (BENCH=NAME for one; BENCH_FLAGS=--quick for a trial)
	status=0; \
	for name in $(BENCH); do \
		EBPROFD_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/support $(PYTHON) tests/bench/$$name.py $(BENCH_FLAGS) || status=1; \
	done; \
	exit $$status
