# SPDX-License-Identifier: MIT
# The tests that download pretrained models, and so are no part of `make check`.

.PHONY: check-models
check-models: ort-plugin ## Download real models, and compare them with onnxruntime and PyTorch
	$(Q)tools/setup python
	$(Q)PYTHON=$(PYTHON) tools/python-env --torch $(BUILD)/venv/torch \
		tools/requirements/test.txt tools/requirements/models.txt
	$(Q)+$(SUBMAKE) TORCH=1 python
	$(Q)$(call run_python,$(BUILD)/venv/torch) -m pytest --capture=no tests/models $(ARGS)
