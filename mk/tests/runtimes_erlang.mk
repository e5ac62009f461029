# The Erlang workload is compiled here, by the oldest release, so that every release can run it.

ERLANG_HEADERS ?= /usr/lib/erlang/usr/include

$(BUILD)/workloads/erlang/%.beam: tests/workloads/runtimes/%.erl
	$(call say,ERLC,$@)
	mkdir -p $(@D)
	erlc -Werror -o $(@D) $<

$(BUILD)/workloads/erlang/%.so: tests/workloads/runtimes/%.c
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(CC) -O2 -shared -fPIC -isystem $(ERLANG_HEADERS) $< -o $@

ERLANG_WORKLOADS := $(addprefix $(BUILD)/workloads/erlang/,shop.beam shop_nif.so)

workloads: $(ERLANG_WORKLOADS)

ERLANG_VERSIONS ?= 25 26 27 28 29

$(RUNTIMES)/erlang-%/bin/erl:
	$(CONDA_CREATE) erlang=$*

.PHONY: test-erlang

test-erlang: all $(ERLANG_WORKLOADS) $(ERLANG_VERSIONS:%=$(RUNTIMES)/erlang-%/bin/erl)
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_ERLS='$(abspath $(filter %/erl,$^))' \
		$(PYTHON) -m pytest -rs tests/e2e/runtimes/test_erlang.py

test-runtimes: test-erlang
