# SPDX-License-Identifier: MIT
# Checks of the encodings that are too slow for `make check`, or need a package that it does not.

.PHONY: check-qiskit check-streaming
check-qiskit: python-tests ## Install Qiskit, and compare the encodings with its simulation of their gates
	$(Q)$(call pip_install,qiskit)
	$(Q)$(PYTEST) tests/python/qdp_qiskit.py

check-streaming: all python-tests ## Measure the loader's memory on files of 2 GB, which go in $TMPDIR
	$(Q)QRT_TEST_MEGABYTES=2048 $(PYTEST) -s tests/python/test_qdp_memory.py $(ARGS)
