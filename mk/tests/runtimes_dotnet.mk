# .NET from conda-forge. The oldest release's compiler builds the workloads, which every later one runs.

DOTNET_VERSIONS ?= 8 9 10
DOTNETS = $(DOTNET_VERSIONS:%=$(RUNTIMES)/dotnet-%/lib/dotnet)
DOTNET_SDK = $(RUNTIMES)/dotnet-8/lib/dotnet

$(RUNTIMES)/dotnet-%/lib/dotnet:
	$(CONDA_CREATE) dotnet-aspnetcore=$* $(if $(filter 8,$*),dotnet-sdk=$*)

$(BUILD)/workloads/dotnet/%.dll: tests/workloads/runtimes/%.cs $(DOTNET_SDK)
	$(call say,CSC,$@)
	mkdir -p $(@D)
	cp $(<:.cs=.runtimeconfig.json) $(@D)
	DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 $(DOTNET_SDK)/dotnet $(DOTNET_SDK)/sdk/*/Roslyn/bincore/csc.dll -nologo \
		-optimize -out:$@ $$(printf -- '-r:%s ' $(DOTNET_SDK)/packs/Microsoft.*.App.Ref/*/ref/*/*.dll) $<

.PHONY: dotnet-programs test-dotnet test-dotnet-vm bench-dotnet

dotnet-programs: $(patsubst tests/workloads/runtimes/%.cs,$(BUILD)/workloads/dotnet/%.dll,$(wildcard tests/workloads/runtimes/*.cs))

test-dotnet: all dotnet-programs $(DOTNETS) ## of those, only .NET
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_DOTNETS='$(abspath $(DOTNETS:%=%/dotnet))' \
		$(PYTHON) -m pytest -rs tests/e2e/runtimes/test_dotnet.py

test-runtimes: test-dotnet

bench-dotnet: all dotnet-programs $(DOTNET_SDK) $(DOTNETS)
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_DOTNETS='$(abspath $(addsuffix /dotnet,$(DOTNET_SDK) $(filter-out $(DOTNET_SDK),$(DOTNETS))))' \
		PYTHONPATH=tests/support $(PYTHON) tests/bench/entries.py $(BENCH_FLAGS)

# A guest gets the runtime without its SDK.
test-dotnet-vm: all dotnet-programs $(DOTNET_SDK)
	mkdir -p $(BUILD)/dotnet
	cp -a $(addprefix $(DOTNET_SDK)/,dotnet host shared) $(BUILD)/dotnet
	$(PYTHON) tests/vm/vm.py run 6.1-amd64 --with dotnet 'python3 -m pytest tests/e2e/runtimes/test_containers.py -m guest -k dotnet'
