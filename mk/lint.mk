# Style and static checks. A file that passed leaves a stamp, so only what changed is checked again.

LINT := $(BUILD)/lint
NODE_TOOLS := $(LINT)/node
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))

# `deep` follows calls further, and takes four times as long.
ANALYSIS ?= shallow

# With WERROR the build has failed on any warning already, and the compiler only lists the headers.
COMPILER_CHECK = $(if $(WERROR),-MM,-Werror -fsyntax-only -MMD)

C_FILES = $(filter %.c %.h %.cc %.cpp,$(FILES))
TIDY_FILES = $(filter src/%.c,$(FILES))
SHELL_FILES = $(filter %.sh %.bash %.postinst %.postrm %.prerm quickstart .ci/run,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
TYPED_FILES = $(filter-out tests/e2e/% tests/packages/% tests/support/% tests/workloads/% tests/vm/guest/%,$(PYTHON_FILES))
SCRIPT_FILES = $(filter src/%.js,$(FILES))
SCRIPT_FOLDERS = $(sort $(dir $(SCRIPT_FILES)))

.PHONY: format lint lint-c lint-shell lint-python lint-scripts compile_commands.json

format: ## rewrite the C files in the project's style (FILES="..." for some)
	$(if $(C_FILES),clang-format -i $(C_FILES))

lint: lint-c lint-shell lint-python lint-scripts ## check style, types and layout (FILES="..." for some)

lint-c: $(TIDY_FILES:%=$(LINT)/%.tidy)
	$(if $(C_FILES),clang-format --dry-run -Werror $(C_FILES))
	$(PYTHON) tests/lint/folders.py $(C_FILES)

$(LINT)/%.tidy: % .clang-tidy | $(GENERATED_HEADERS)
	$(call say,TIDY,$<)
	mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(COMPILER_CHECK) -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(ALL_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang mode=$(ANALYSIS)
	touch $@

lint-shell:
	$(if $(SHELL_FILES),shellcheck --external-sources $(SHELL_FILES))

# One run of mypy for each folder, as each is a set of scripts that import their neighbours.
lint-python:
	$(if $(PYTHON_FILES),$(PYTHON) -m flake8 --jobs 1 $(PYTHON_FILES))
	set -e; $(foreach folder,$(sort $(dir $(TYPED_FILES))), \
		MYPYPATH=tests/support $(PYTHON) -m mypy --no-error-summary --follow-imports silent --cache-dir $(LINT)/mypy \
			$(wildcard $(folder)*.py);)

lint-scripts: $(if $(SCRIPT_FILES),$(NODE_TOOLS)/eslint.config.mjs)
	$(if $(SCRIPT_FILES),$(NODE_TOOLS)/node_modules/.bin/eslint --config $< $(SCRIPT_FILES))
	set -e; $(foreach folder,$(SCRIPT_FOLDERS), \
		$(NODE_TOOLS)/node_modules/.bin/tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2022 \
			--lib es2022,dom,dom.iterable $(wildcard $(folder)*.js $(folder)*.d.ts);)

$(NODE_TOOLS)/eslint.config.mjs: $(addprefix tests/lint/,eslint.config.mjs package.json package-lock.json)
	$(call say,NPM,eslint typescript)
	mkdir -p $(@D)
	cp $(filter %.json,$^) $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund
	cp $< $@

compile_commands.json: | $(GENERATED_HEADERS) ## describe the build to clangd and other tools
	$(PYTHON) tests/lint/compile_commands.py $(SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) \
		-- cc $(ALL_CPPFLAGS) -Itests/unit -Itests/fuzz $(ALL_CFLAGS) >$@

-include $(SOURCES:%=$(LINT)/%.tidy.d)
