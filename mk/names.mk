# Real programs for the unit tests and fuzz targets of naming to read.

NAMED := build/named
NAMED_PROGRAMS := $(NAMED)/lambdas $(NAMED)/lambdas.packed $(NAMED)/lambdas.stripped $(NAMED)/gopher

$(NAMED)/lambdas: tests/workloads/programs/lambdas.cc
	$(call say,CXX,$<)
	mkdir -p $(@D)
	g++ -O2 -g -Wl,--build-id $< -o $@

$(NAMED)/%.packed: $(NAMED)/%
	objcopy --compress-debug-sections=zlib $< $@

$(NAMED)/%.stripped: $(NAMED)/%
	strip -o $@ $<

$(NAMED)/gopher: $(wildcard tests/workloads/programs/gopher/*)
	$(call say,GO,$(<D))
	cd $(<D) && CGO_ENABLED=0 GOCACHE=$(abspath $(NAMED))/go-cache go build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)

unit-tests fuzzers e2e-programs: $(NAMED_PROGRAMS)
