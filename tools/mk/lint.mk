# SPDX-License-Identifier: MIT
# The linters. Each is a target too, such as lint-format; FILES='PATH...' narrows any of them to
# those files and directories.

LINTERS := $(addprefix lint-,format checkpatch tidy sparse includes shell ruff mypy)
.PHONY: lint format $(LINTERS)

lint: ## Install what is missing, and run every linter; FILES=... names what to check
	$(Q)tools/setup build python unit card vm bench lint
	$(Q)+$(SUBMAKE) --keep-going --output-sync=target $(LINTERS)

# Listing the tree is left until it is needed. TIDY_OBJECTS is complete only after this file.
ifneq ($(filter format lint-%,$(MAKECMDGOALS)),)
LINT_FILES := $(wildcard $(shell git ls-files -co --exclude-standard -- $(FILES) 2>/dev/null || \
	find $(or $(FILES),$(filter-out build,$(wildcard *)) .ci) -type f))
$(if $(LINT_FILES),,$(error no files to lint in '$(FILES)'))
scripts_for = $(shell awk 'FNR == 1 && /^.!.*[\/ ]($1)( |$$)/ { print FILENAME } { nextfile }' \
	$(LINT_FILES))
LINT_C := $(filter %.c %.h,$(LINT_FILES))
LINT_SHELL := $(sort $(filter %.sh,$(LINT_FILES)) $(call scripts_for,sh|bash))
LINT_PYTHON := $(sort $(filter %.py %.pyi,$(LINT_FILES)) $(call scripts_for,python3))
endif

LINT_BIN := $(BUILD)/venv/lint/bin
RUFF := RUFF_CACHE_DIR=$(BUILD)/lint/ruff $(LINT_BIN)/ruff --quiet

# $(call on,FILES,COMMAND)
on = $(Q)$(if $(strip $1),$2 $1,:)

format: $(call venv,lint) ## Lay out the C and the Python as lint wants them; takes FILES=...
	$(call on,$(LINT_C),clang-format -i)
	$(call on,$(LINT_PYTHON),$(RUFF) format)

lint-format:
	$(call on,$(LINT_C),clang-format --dry-run --Werror)

# The objects of kernels/x_simd.c are x_ISA.o.
tidy_patterns = $(foreach stem,$(basename $(filter %.c,$(LINT_C))),\
	%/$(stem).o $(foreach isa,$(ISAS),%/$(stem:_simd=_$(isa)).o))
tidy_targets = $(patsubst %.o,%.tidy,$(sort $(filter $(tidy_patterns),$(TIDY_OBJECTS))))
lint-tidy:
	+$(call on,$(tidy_targets),$(MAKE) --silent)

# The kernel's code is held to all of checkpatch. Elsewhere three kinds of rule do not apply.
# Layout, which clang-format checks, and which checkpatch misreads around types it does not know:
CHECKPATCH_IGNORE := BRACKET_SPACE CODE_INDENT FUNCTION_ARGUMENTS LEADING_SPACE LINE_SPACING \
	OPEN_BRACE POINTER_LOCATION SPACING SUSPECT_CODE_INDENT
# Macros that list things or define functions:
CHECKPATCH_IGNORE += COMPLEX_MACRO MACRO_ARG_UNUSED MACRO_WITH_FLOW_CONTROL
# Advice to use what only the kernel has, or to shun what only the kernel can do without:
CHECKPATCH_IGNORE += ARRAY_SIZE CONST_STRUCT NEW_TYPEDEFS PREFER_DEFINED_ATTRIBUTE_MACRO \
	PREFER_FALLTHROUGH SSCANF_TO_KSTRTO STRCPY STRLCPY STRNCPY USE_NEGATIVE_ERRNO VOLATILE

lint-checkpatch: $(patsubst %,$(BUILD)/lint/%.checkpatch,$(LINT_C))
$(BUILD)/lint/%.checkpatch: % tools/mk/lint.mk
	$(Q)mkdir -p $(@D)
	$(Q)scripts=$$(tools/vm/kernel scripts) && perl "$$scripts/scripts/checkpatch.pl" --no-tree \
		--terse --no-summary --show-types --file \
		$(if $(filter kmod/%,$<),,$(addprefix --ignore ,$(CHECKPATCH_IGNORE))) $<
	$(Q)touch $@

# sparse knows the kernel's address spaces and locks, so it checks what goes into the module.
lint-sparse:
ifneq ($(filter kmod/% uapi/%,$(LINT_C)),)
	$(call kbuild,$(BUILD)/lint/sparse,$(call guest_kdir,amd64),W=1 KCFLAGS=-Werror C=2 \
		CF=-Wsparse-error)
endif

# The layers are a property of the whole tree, so FILES does not narrow this one.
lint-includes:
	$(Q)$(PYTHON) tools/lint-includes

lint-shell:
	$(call on,$(LINT_SHELL),shellcheck --external-sources)

lint-ruff: $(call venv,lint)
	$(call on,$(LINT_PYTHON),$(RUFF) check)
	$(call on,$(LINT_PYTHON),$(RUFF) format --diff)

lint-mypy: $(call venv,lint)
	$(call on,$(filter-out tests/%,$(LINT_PYTHON)),$(LINT_BIN)/mypy --cache-dir $(BUILD)/lint/mypy)
