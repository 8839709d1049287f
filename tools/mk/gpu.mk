# SPDX-License-Identifier: MIT
# The tests that need a GPU, or PoCL in its place. `make check` reports them as skips.

CUDA_HOME ?= /usr/local/cuda

GPU_TESTS := $(BUILD)/tests/gpu
GPU_TEST_OBJECTS := $(call objects,$(wildcard tests/gpu/*.c))
$(BUILD)/obj/tests/gpu/%: private LOCAL_CFLAGS += $(call pkg_cflags,check) -isystem $(CUDA_HOME)/include
$(GPU_TEST_OBJECTS): | $(call need,unit)
TIDY_OBJECTS += $(GPU_TEST_OBJECTS)
$(GPU_TESTS): $(GPU_TEST_OBJECTS) $(call objects,tests/unit/runner.c tests/unit/support.c) $(LIBQRT_A)
	$(call link,$(call pkg_libs,check) $(LIBQRT_LIBS))

# One library answers to the names of all three of NVIDIA's.
STAND_IN := $(BUILD)/tests/stand-in/libcuda.so.1
STAND_IN_OBJECT := $(call objects,tests/gpu/stand_in/cuda.c)
$(STAND_IN_OBJECT): private LOCAL_CFLAGS += -fPIC -Wno-unused-parameter
$(STAND_IN): $(STAND_IN_OBJECT)
	$(call link,-shared -l:libOpenCL.so.1 -lm)
	$(Q)for name in nvrtc cublas; do ln -sf $(@F) $(@D)/lib$$name.so.12; done

# These turn lists of functions into declarations, each of which needs its semicolon.
$(patsubst %,$(BUILD)/lint/%.checkpatch,libqrt/gpu/launcher.h tests/gpu/declarations.c \
	tests/gpu/stand_in/cuda.c): CHECKPATCH_IGNORE += MULTISTATEMENT_MACRO_USE_DO_WHILE TRAILING_SEMICOLON

GPU_FILES := $(addprefix tests/python/,gpu test_linalg.py test_qdp_engine.py test_tensor.py)
# A quicker part, for the sanitizer and the stand-in.
GPU_SAMPLE := tests/python/gpu tests/python/test_linalg.py -k "$(strip \
	exchange or follow or drawn_sizes or bad_row or formulas or every_row)"

# PoCL would take minutes to optimise CLBlast's kernels, and unoptimised they suit only small sizes.
# So the largest cases are left to `check-gpu`.
ON_POCL := env CLBLAST_BUILD_OPTIONS=" -cl-opt-disable " POCL_WORK_GROUP_METHOD=loops \
	POCL_WORK_GROUP_SPECIALIZATION=0 OCL_ICD_VENDORS=pocl.icd OPENBLAS_NUM_THREADS=1 QRT_TEST_GPU=opencl0

# Without the linker's cache, the toolkit must be found through CUDA_HOME alone.
UNCACHED = $(if $(shell command -v ld.so),ld.so --inhibit-cache)

.PHONY: check-opencl check-gpu gpu-suites
check-opencl: ## Install PoCL and CLBlast, and run the GPU's tests on them; with NVRTC, compile for CUDA
	$(Q)tools/setup build python unit test opencl
	$(Q)+$(SUBMAKE) $(BUILD)/bin/qrt python-tests $(GPU_TESTS) $(STAND_IN)
	$(Q)tests/tally \
		'Python on PoCL: $(ON_POCL) $(PYTEST) -m gpu $(GPU_FILES) \
		-k "not tiles and not triangular_case and not (large_states and float64)"'
	$(Q)tests/tally 'C on PoCL, and NVRTC: $(ON_POCL) $(UNCACHED) $(GPU_TESTS)' \
		'the CUDA launcher on a stand-in: $(ON_POCL) QRT_TEST_GPU=cuda0 \
		LD_LIBRARY_PATH=$(abspath $(dir $(STAND_IN))) $(PYTEST) -m gpu $(GPU_SAMPLE)'

# It installs nothing: PYTHON must have the packages already, and the extension is built for it.
GPU_PYTHON = env PYTHONPATH=$(abspath $(BUILD)/python) QRT_BUILD=$(abspath $(BUILD)) $(PYTHON)
GPU_PYTEST = $(GPU_PYTHON) -m pytest -m gpu
SANITIZED = compute-sanitizer --error-exitcode 1 --tool $1 $(GPU_PYTEST) $2

check-gpu: ## Test and time a real GPU, with no network; takes GPU=NAME, PYTHON=... and ARGS
	$(Q)tools/setup --check build unit
	$(Q)$(PYTHON) -c 'import importlib.util as u, sys; \
		lacks = [n for n in "ml_dtypes numpy pyarrow pytest torch".split() if not u.find_spec(n)]; \
		sys.exit(f"check-gpu: $(PYTHON) lacks {lacks}; name another with PYTHON=" if lacks else 0)'
	$(Q)+$(SUBMAKE) $(BUILD)/bin/qrt python $(GPU_TESTS) PYTHON_CFLAGS="$$($(call python_cflags,$(PYTHON)))"
	$(Q)gpu=$$($(GPU_PYTHON) tests/gpu/choose $(GPU)) && $(MAKE) gpu-suites QRT_TEST_GPU=$$gpu

gpu-suites:
	$(Q)tests/tally --serial 'C: $(GPU_TESTS)' 'Python: $(GPU_PYTEST) $(GPU_FILES)' \
		$(if $(filter cuda%,$(QRT_TEST_GPU)),'memcheck: $(call SANITIZED,memcheck,$(GPU_SAMPLE))' \
		'racecheck: $(call SANITIZED,racecheck,tests/python/gpu -k formulas)') \
		'benchmark: $(GPU_PYTHON) tools/gpu-bench $(QRT_TEST_GPU) $(ARGS)'
