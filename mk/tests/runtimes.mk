# The Python tests again, on every release that has a row in src/runtime/python, and against py-spy;
# the Node tests on other releases; and the Go tests with the newest toolchain.

RUNTIMES ?= build/runtimes
PYTHON_VERSIONS ?= 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15
OTHER_PYTHONS = $(PYTHON_VERSIONS:%=$(RUNTIMES)/python-%/bin/python)
NODE_VERSIONS ?= 18 22 24 25 26
OTHER_NODES = $(NODE_VERSIONS:%=$(RUNTIMES)/node-%/bin/node)
PHP_VERSIONS ?= 8.0 8.1 8.5
RUBY_VERSIONS ?= 3.2 3.3 3.4 4.0
PERL_VERSIONS ?= 5.32 5.44
OTHER_PHPS = $(PHP_VERSIONS:%=$(RUNTIMES)/php-%/bin/php)
OTHER_RUBIES = $(RUBY_VERSIONS:%=$(RUNTIMES)/ruby-%/bin/ruby)
OTHER_PERLS = $(PERL_VERSIONS:%=$(RUNTIMES)/perl-%/bin/perl)
CONDA_CREATE = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(abspath $(@D)/..)

$(RUNTIMES)/python-%t/bin/python:
	$(CONDA_CREATE) python-freethreading=$*

$(RUNTIMES)/python-%/bin/python:
	$(CONDA_CREATE) python=$*

$(RUNTIMES)/py-spy/bin/py-spy:
	$(CONDA_CREATE) py-spy

$(RUNTIMES)/node-%/bin/node:
	$(CONDA_CREATE) nodejs=$*

$(RUNTIMES)/go/bin/go:
	$(CONDA_CREATE) go-nocgo

.PHONY: runtimes test-runtimes

runtimes: $(OTHER_PYTHONS) $(OTHER_NODES) $(RUNTIMES)/py-spy/bin/py-spy $(RUNTIMES)/go/bin/go

test-runtimes: e2e-programs runtimes ## test other releases of each runtime (needs micromamba)
	for python in $(OTHER_PYTHONS); do $$python -VV || exit; done
	$(RUNTIMES)/py-spy/bin/py-spy --version
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_PYTHONS='$(abspath $(OTHER_PYTHONS))' \
		EBPROFD_PY_SPY=$(abspath $(RUNTIMES))/py-spy/bin/py-spy \
		$(PYTHON) -m pytest -rs $(addprefix tests/e2e/runtimes/test_,python.py python_layouts.py)

.PHONY: test-node test-go

test-runtimes: test-node test-go

test-node: all $(OTHER_NODES)
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_NODES='$(abspath $(OTHER_NODES))' \
		$(PYTHON) -m pytest -rs tests/e2e/runtimes/test_node.py

test-go: all $(RUNTIMES)/go/bin/go
	$(RUNTIMES)/go/bin/go version
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_GO=$(abspath $(RUNTIMES))/go/bin/go \
		$(PYTHON) -m pytest -rs tests/e2e/runtimes/test_go.py tests/e2e/runtimes/test_goroutines.py

$(RUNTIMES)/php-%/bin/php:
	$(CONDA_CREATE) php=$*

$(RUNTIMES)/ruby-%/bin/ruby:
	$(CONDA_CREATE) ruby=$*

$(RUNTIMES)/perl-%/bin/perl:
	$(CONDA_CREATE) perl=$*

$(RUNTIMES)/rbspy/bin/rbspy:
	$(CONDA_CREATE) rbspy

.PHONY: test-scripts

test-runtimes: test-scripts

test-scripts: all $(OTHER_PHPS) $(OTHER_RUBIES) $(OTHER_PERLS) $(RUNTIMES)/rbspy/bin/rbspy ## of those, only PHP, Ruby and Perl
	EBPROFD_BUILD=$(abspath $(BUILD)) EBPROFD_PHPS='$(abspath $(OTHER_PHPS))' EBPROFD_PERLS='$(abspath $(OTHER_PERLS))' \
		EBPROFD_RUBIES='$(abspath $(OTHER_RUBIES))' EBPROFD_RBSPY=$(abspath $(RUNTIMES))/rbspy/bin/rbspy \
		$(PYTHON) -m pytest -rs $(addprefix tests/e2e/runtimes/test_,php.py ruby.py perl.py)
