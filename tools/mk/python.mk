# SPDX-License-Identifier: MIT
# The Python package, its tests and its benchmark. setup.py builds the extension through this too.
#
# With TORCH=1 the tests' environment holds a CPU-only PyTorch; otherwise its tests are skipped.

PY_PACKAGE := $(BUILD)/python/qrt
PY_EXTENSION := $(PY_PACKAGE)/_qrt.abi3.so
PY_OBJECTS := $(call objects,$(wildcard libqrt/python/*.c))
PY_LINKS := $(patsubst libqrt/python/qrt/%,$(PY_PACKAGE)/%,\
	$(shell find libqrt/python/qrt -name '*.py' -o -name '*.pyi' -o -name py.typed))

PY_ENV := $(BUILD)/venv/$(if $(TORCH),torch,test)
# Runs a Python that finds the package as built here.
run_python = env PYTHONPATH=$(abspath $(BUILD)/python) QRT_BUILD=$(abspath $(BUILD)) $1/bin/python
PYTEST = $(call run_python,$(PY_ENV)) -m pytest

# $(call pip_install,NAME) adds tools/requirements/NAME.txt to the environment.
pip_install = PYTHON=$(PYTHON) tools/python-env $(if $(TORCH),--torch) $(PY_ENV) \
	tools/requirements/$1.txt

.PHONY: python python-env python-tests check-torch check-python check-python-vm bench bench-python
python-env: $(call need,python)
	$(Q)$(call pip_install,python)

# What a suite that runs pytest needs.
python-tests: python
	$(Q)$(call pip_install,test)
	$(if $(TORCH),$(Q)$(call pip_install,compile))

# $(call python_cflags,INTERPRETER) is a command.
python_cflags = $1 -c 'import numpy, sysconfig; \
	print("-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include())'

# setup.py supplies the headers of the interpreter that it runs under.
ifndef PYTHON_CFLAGS
PYTHON_CFLAGS = $(shell $(call python_cflags,$(PY_ENV)/bin/python))
$(PY_OBJECTS): | python-env
endif

$(BUILD)/obj/libqrt/python/%: private LOCAL_CFLAGS += $(PYTHON_CFLAGS)
TIDY_OBJECTS += $(PY_OBJECTS)

PY_LDFLAGS := -shared -Wl,--version-script=libqrt/python/exports.map,-z,nodelete
$(PY_EXTENSION): $(PY_OBJECTS) $(LIBQRT_A) libqrt/python/exports.map
	$(call link,$(PY_LDFLAGS) $(LIBQRT_LIBS))

$(PY_LINKS): $(PY_PACKAGE)/%: libqrt/python/qrt/%
	$(Q)mkdir -p $(@D) && ln -sfr $< $@

# torch.compile finds a backend by its entry point. pyproject.toml has the same one for a wheel.
PY_ENTRY_POINTS := $(BUILD)/python/qrt_checkout-$(VERSION).dist-info/entry_points.txt
$(PY_ENTRY_POINTS): pyproject.toml
	$(Q)mkdir -p $(@D)
	$(Q)printf 'Metadata-Version: 2.1\nName: qrt-checkout\nVersion: $(VERSION)\n' >$(@D)/METADATA
	$(Q)sed -n '/^.project.entry-points/,/^$$/{s/project.entry-points.//;s/"//g;p}' $< >$@

python: $(PY_EXTENSION) $(PY_LINKS) $(PY_ENTRY_POINTS) ## Build the Python package, for PYTHONPATH=build/python

# The tests in tests/python/card use the default device, so they run again on npu0 in the guest.
PYTEST_ON_HOST = $(PYTEST) -m "not card"
PYTEST_IN_GUEST = tools/vm/run --build $(BUILD) --cards 2 --timeout 1200 --env QRT_DEVICE=npu0 -- \
	$(PYTEST)

HOST_NEEDS += python-tests
HOST_SUITES += 'Python and the qrt command: $(PYTEST_ON_HOST) tests/python'
HOST_SUITES += 'Python after a fork: $(PYTEST_ON_HOST) --after-fork tests/python/card \
	tests/python/test_layers.py'
SLOW_SUITES += 'each way to pip install: $(PYTEST) tests/python/install.py'
GUEST_NEEDS += python-tests $(VM_NEEDS)
GUEST_SUITES += 'Python on a card: $(PYTEST_IN_GUEST) tests/python/card'
SLOW_SUITES += 'the runner of guests: $(PYTEST) tests/python/vm_runner.py'

check-torch: ## Install a CPU-only PyTorch, and run just the tests that need it
	$(Q)tools/setup build test
	$(Q)+$(SUBMAKE) TORCH=1 all python-tests
	$(Q)tests/tally 'PyTorch: $(call run_python,$(BUILD)/venv/torch) -m pytest -m "not card" \
		--only-torch tests/python'

check-python: ## Run the Python tests alone; takes TORCH=1 and ARGS='pytest arguments'
	$(Q)tools/setup build test firmware
	$(Q)+$(SUBMAKE) all firmware python-tests
	$(Q)$(PYTEST) $(or $(ARGS),tests/python)

check-python-vm: ## The same for those that run on a card in the guest
	$(Q)tools/setup build python card vm
	$(Q)+$(SUBMAKE) all python-tests $(VM_NEEDS)
	$(Q)$(PYTEST_IN_GUEST) $(or $(ARGS),tests/python/card)

BENCH_ENV := $(BUILD)/venv/torch
bench: bench-python ## Install the peers, and time each workload beside them
bench-python: ## The part of `bench` that goes through Python; ARGS=--help shows its options
	$(Q)tools/setup python bench
	$(Q)PYTHON=$(PYTHON) tools/python-env --torch $(BENCH_ENV) tools/requirements/test.txt \
		tools/requirements/bench.txt
	$(Q)+$(SUBMAKE) TORCH=1 python $(BUILD)/bench/loops.so
	$(Q)$(call run_python,$(BENCH_ENV)) tools/bench/bench.py --output $(BUILD) $(ARGS)
