# The Python tests again, on every release that has a row in src/runtime/python_version.c, and against py-spy.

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

.PHONY: test-runtimes
test-runtimes: e2e-programs $(OTHER_PYTHONS) $(RUNTIMES)/py-spy/bin/py-spy ## test every Python release (needs micromamba)
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_PYTHONS='$(abspath $(OTHER_PYTHONS))' \
		EBPROFD_PY_SPY=$(abspath $(RUNTIMES))/py-spy/bin/py-spy \
		$(PYTHON) -m pytest -rs tests/e2e/test_python.py tests/e2e/test_python_layouts.py
