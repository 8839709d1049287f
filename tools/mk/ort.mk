# SPDX-License-Identifier: MIT
# The execution provider for ONNX Runtime. ORT_INCLUDE names the folder of that runtime's headers.

ORT_PLUGIN := $(BUILD)/lib/libqrt_ort.so
ORT_OBJECTS := $(call objects,$(wildcard libqrt/ort/*.c))
ORT_INCLUDE ?= $(shell tools/ort-headers 2>/dev/null)

$(BUILD)/obj/libqrt/ort/%: private LOCAL_CFLAGS += -isystem '$(ORT_INCLUDE)'
TIDY_OBJECTS += $(if $(filter lint-tidy,$(MAKECMDGOALS)),$(if $(ORT_INCLUDE),$(ORT_OBJECTS)))

# The graph's builder is private, so the provider holds its own copy of libqrt.
ORT_LDFLAGS := -shared -Wl,--version-script=libqrt/ort/exports.map,-z,nodelete,-z,defs
$(ORT_PLUGIN): $(ORT_OBJECTS) $(LIBQRT_A) libqrt/ort/exports.map
	$(call link,$(ORT_LDFLAGS) $(LIBQRT_LIBS))

.PHONY: ort-plugin check-ort
ort-plugin: ## Build libqrt_ort.so, the provider for ONNX Runtime; fetches the headers if it can
	$(Q)tools/setup library
	$(Q)$(if $(ORT_INCLUDE),:,tools/ort-headers --fetch >/dev/null)
	$(Q)+$(SUBMAKE) $(ORT_PLUGIN)

check-ort: ort-plugin ## Build the provider, and run its tests
	$(Q)tools/setup python
	$(Q)+$(SUBMAKE) python-tests
	$(Q)tests/tally 'ONNX Runtime: $(PYTEST) tests/python/test_onnxruntime.py'

.PHONY: bench-front-ends
bench-front-ends: ort-plugin ## Time qrt.Model, torch.compile and the provider on two real models
	$(Q)tools/setup python
	$(Q)PYTHON=$(PYTHON) tools/python-env --torch $(BUILD)/venv/torch \
		tools/requirements/test.txt tools/requirements/models.txt
	$(Q)+$(SUBMAKE) TORCH=1 python
	$(Q)$(call run_python,$(BUILD)/venv/torch) tools/bench/front_ends.py $(ARGS)
