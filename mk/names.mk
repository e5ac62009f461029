# Real programs for the unit tests and fuzz targets of naming to read.

NAMED := build/named
NAMED_PROGRAMS := $(NAMED)/lambdas $(NAMED)/lambdas.packed $(NAMED)/lambdas.stripped $(NAMED)/gopher

$(NAMED)/lambdas: tests/workloads/programs/lambdas.cc
	$(call say,CXX,$<)
	mkdir -p $(@D)
	g++ -O2 -g -Wl,--build-id $< -o $@

# Two units, with their DWARF in the program (whole), in .dwo files (split), and in a .dwp file (packaged).
SPLIT_SOURCES := tests/workloads/programs/neighbour.c tests/workloads/programs/lambdas.cc
SPLIT_BUILDS := g++-4 g++-5 clang++-4 clang++-5
NAMED_PROGRAMS += $(SPLIT_BUILDS:%=$(NAMED)/%/packaged.dwp)

$(NAMED)/%/packaged.dwp: $(SPLIT_SOURCES)
	$(call say,CXX,$(@D))
	mkdir -p $(@D)
	cd $(@D) && for source in $(abspath $^); do \
		$(subst -, -gdwarf-,$*) -O2 -x c++ -c $$source -o $$(basename $$source).whole.o && \
		$(subst -, -gdwarf-,$*) -O2 -x c++ -c $$source -gsplit-dwarf -o $$(basename $$source).split.o || exit; \
	done && g++ *.whole.o -o whole && g++ *.split.o -o split && cp split packaged
	$(if $(filter %-4,$*),dwp,llvm-dwp) $(@D)/*.dwo -o $@

$(NAMED)/%.packed: $(NAMED)/%
	objcopy --compress-debug-sections=zlib $< $@

$(NAMED)/%.stripped: $(NAMED)/%
	strip -o $@ $<

$(NAMED)/gopher: $(wildcard tests/workloads/programs/gopher/*)
	$(call say,GO,$(<D))
	cd $(<D) && CGO_ENABLED=0 GOCACHE=$(abspath $(NAMED))/go-cache go build -buildvcs=false -ldflags='-s -w' -o $(abspath $@)

unit-tests fuzzers e2e-programs: $(NAMED_PROGRAMS)
