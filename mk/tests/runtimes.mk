# The Python tests again, on every release that has a row in src/runtime/python, and against py-spy;
# and the Go tests with the newest toolchain.

RUNTIMES ?= build/runtimes
PYTHON_VERSIONS ?= 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
OTHER_PYTHONS = $(PYTHON_VERSIONS:%=$(RUNTIMES)/python-%/bin/python)
CONDA_CREATE = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(abspath $(@D)/..)

$(RUNTIMES)/python-%t/bin/python:
	$(CONDA_CREATE) python-freethreading=$*

$(RUNTIMES)/python-%/bin/python:
	$(CONDA_CREATE) python=$*

$(RUNTIMES)/py-spy/bin/py-spy:
	$(CONDA_CREATE) py-spy

$(RUNTIMES)/go/bin/go:
	$(CONDA_CREATE) go-nocgo

.PHONY: runtimes test-runtimes

runtimes: $(OTHER_PYTHONS) $(RUNTIMES)/py-spy/bin/py-spy $(RUNTIMES)/go/bin/go

test-runtimes: e2e-programs runtimes ## test every Python release and the newest Go (needs micromamba)
	for python in $(OTHER_PYTHONS); do $$python -VV || exit; done
	$(RUNTIMES)/py-spy/bin/py-spy --version
	$(RUNTIMES)/go/bin/go version
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_PYTHONS='$(abspath $(OTHER_PYTHONS))' \
		EBPROFD_PY_SPY=$(abspath $(RUNTIMES))/py-spy/bin/py-spy EBPROFD_GO=$(abspath $(RUNTIMES))/go/bin/go \
		$(PYTHON) -m pytest -rs $(addprefix tests/e2e/runtimes/test_,python.py python_layouts.py go.py)
