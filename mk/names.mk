# Real programs for the unit tests and fuzz targets of naming to read.

NAMED := build/named
NAMED_PROGRAMS := $(NAMED)/lambdas $(NAMED)/lambdas.packed $(NAMED)/lambdas.stripped $(NAMED)/gopher

$(NAMED)/lambdas: tests/e2e/programs/lambdas.cc
	$(call say,CXX,$<)
	mkdir -p $(@D)
	g++ -O2 -g -Wl,--build-id $< -o $@

$(NAMED)/%.packed: $(NAMED)/%
	objcopy --compress-debug-sections=zlib $< $@

$(NAMED)/%.stripped: $(NAMED)/%
	strip -o $@ $<

$(NAMED)/gopher: $(wildcard tests/e2e/programs/gopher/*)
	$(call say,GO,$(<D))
	cd $(<D) && CGO_ENABLED=0 GOCACHE=$(abspath $(NAMED))/go-cache go build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)

unit-tests fuzzers e2e-programs: $(NAMED_PROGRAMS)

# The Go tests again, with the newest toolchain.
NEWEST_GO := build/runtimes/go/bin/go

$(NEWEST_GO):
	micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(abspath $(@D)/..) go-nocgo

.PHONY: test-newest-go
test-newest-go: e2e-programs $(NEWEST_GO)
	$(NEWEST_GO) version
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_GO=$(abspath $(NEWEST_GO)) $(PYTHON) -m pytest -rs tests/e2e/test_go.py

test-runtimes: test-newest-go
