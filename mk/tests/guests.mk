# Tests in QEMU guests. tests/vm/vm.py calls back into make to build the programs for each guest's architecture.

VM = $(PYTHON) tests/vm/vm.py
VM_TEST = $(VM) test --results $(RESULTS)
VM_PROGRAMS := $(patsubst tests/vm/programs/%.c,$(BUILD)/vm/bin/%,$(wildcard tests/vm/programs/*.c))

$(BUILD)/vm/bin/%: tests/vm/programs/%.c
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -pthread -static $< -o $@

.PHONY: guest-programs guest-workloads guest-images test-vm test-vm-matrix test-vm-full test-packages test-k8s clean-vm

guest-programs: all guest-workloads $(VM_PROGRAMS)

# Fetching mostly waits for the network, so it can go on beside a build.
guest-images:
	$(VM) fetch gate

test-vm: ## run the known-answer tests on Linux 6.1 for x86-64 and 6.12 for arm64 (ONLY=PATTERN picks guests)
	+$(VM_TEST) gate --only '$(ONLY)'

test-vm-matrix: ## run the same on both kernels for both processors
	+$(VM_TEST) kernels --only '$(ONLY)'

test-vm-full: ## run every test that is marked for a guest, hotplug and suspend included, on those four
	+$(VM_TEST) kernels-full --only '$(ONLY)'

test-packages: deb rpm ## install each package and the static programs, here and in guests, and profile podman's containers
	lintian --fail-on error,warning build/ebprofd_*.deb
	$(RUN_TESTS) pytest --suite packages -- tests/packages
	+$(VM_TEST) packages --only '$(ONLY)'

test-k8s: image ## run the image under podman and the Helm chart on Kubernetes, in guests
	+$(VM_TEST) kubernetes --only '$(ONLY)'

clean-vm: ## remove the guests' cached kernels and disks; the next run fetches the newest
	rm -rf "$${XDG_CACHE_HOME:-$$HOME/.cache}/ebprofd-vm"
