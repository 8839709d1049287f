# SPDX-License-Identifier: MIT
# What downloads pretrained models, and so is no part of `make check`.

.PHONY: check-models
check-models: ort-plugin ## Download real models, and compare them with onnxruntime and PyTorch
	$(Q)tools/setup python
	$(Q)PYTHON=$(PYTHON) tools/python-env --torch $(BUILD)/venv/torch \
		tools/requirements/test.txt tools/requirements/models.txt
	$(Q)+$(SUBMAKE) TORCH=1 python $(BUILD)/bin/qrt
	$(Q)$(call run_python,$(BUILD)/venv/torch) -m pytest --capture=no tests/models $(ARGS)

# OpenVINO's only other dependency is its telemetry, which is left out.
.PHONY: bench-models
bench-models: ## Time whole models beside onnxruntime and OpenVINO; ARGS=--help shows the options
	$(Q)tools/setup python
	$(Q)PYTHON=$(PYTHON) tools/python-env --torch $(BUILD)/venv/torch \
		$(patsubst %,tools/requirements/%.txt,test models bench)
	$(Q)$(BUILD)/venv/torch/bin/python -m pip install --quiet --disable-pip-version-check \
		--no-deps openvino
	$(Q)+$(SUBMAKE) TORCH=1 python $(BUILD)/bench/loops.so
	$(Q)$(call run_python,$(BUILD)/venv/torch) tools/bench/models.py --output $(BUILD) $(ARGS)
