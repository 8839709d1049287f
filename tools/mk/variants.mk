# SPDX-License-Identifier: MIT
# The C suites again, built in other ways.

.PHONY: check-arm check-threads
# `need` is emptied because it would look for the tools' libraries among the arm64 ones.
check-arm: ## Cross-compile the C suites for AArch64, and run them under qemu-aarch64
	$(Q)tools/setup cross
	$(Q)+root=$$(tools/arm-libraries) && lib=$$root/usr/lib/aarch64-linux-gnu && \
	PKG_CONFIG_SYSROOT_DIR=$$root PKG_CONFIG_LIBDIR=$$lib/pkgconfig $(SUBMAKE) BUILD=$(BUILD)/arm \
		need= CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar $(BUILD)/arm/tests/unit && \
	QEMU_LD_PREFIX=/usr/aarch64-linux-gnu LD_LIBRARY_PATH=$$lib:$$lib/openblas-pthread \
		CK_EXCLUDE_TAGS=fork qemu-aarch64 -cpu cortex-a72 $(BUILD)/arm/tests/unit

# A test that leaves a thread behind would otherwise sleep for a second as it exits.
check-threads: ## Run the C suites under ThreadSanitizer
	$(Q)tools/setup unit card
	$(Q)+$(SUBMAKE) BUILD=$(BUILD)/tsan SANITIZE=thread CFLAGS='-O1 -g -Wno-tsan' check-programs
	$(Q)TSAN_OPTIONS='halt_on_error=1 die_after_fork=0 atexit_sleep_ms=20' \
		tests/tally $(addprefix $(BUILD)/tsan/,$(CHECK_PROGRAMS))
