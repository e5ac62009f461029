# Tests in QEMU guests. tests/vm/vm.py calls back into make to build the programs for each guest's architecture.

VM = $(PYTHON) tests/vm/vm.py

.PHONY: guest-programs guest-workloads clean-vm

guest-programs: all guest-workloads

clean-vm: ## remove the guests' cached kernels and disks; the next run fetches the newest
	rm -rf "$${XDG_CACHE_HOME:-$$HOME/.cache}/ebprofd-vm"
