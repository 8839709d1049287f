# SPDX-License-Identifier: MIT
# The kernel module. KDIR is the kernel tree to build for; by default the guest's.

MODULE := $(BUILD)/kmod/qnpu.ko
MODULE_SOURCES := Kbuild $(wildcard kmod/* uapi/*)

# $(call kbuild,DIRECTORY,KDIR[,ARGUMENTS]), where KDIR may be a shell expression. Kbuild writes
# beside its sources, so it is given a tree of links, which starts afresh for another kernel. Flags
# meant for user space are kept from it.
define kbuild
	$(Q)+kdir=$2 && { test -e "$$kdir/Makefile" || \
		{ echo "no kernel tree at '$$kdir'; set KDIR" >&2; exit 1; }; } && \
	{ test "$$(cat $1/kdir 2>/dev/null)" = "$$kdir" || rm -rf $1; } && \
	mkdir -p $1 && echo "$$kdir" >$1/kdir && find $1 -xtype l -delete && \
	for file in $(MODULE_SOURCES); do test -L $1/$$file || \
		{ mkdir -p $1/$$(dirname $$file) && ln -s "$(CURDIR)/$$file" $1/$$file; }; done && \
	$(MAKE) $(if $(V),,-s) -C "$$kdir" M=$(abspath $1) CONFIG_DEBUG_INFO_BTF_MODULES= \
		$(if $(WERROR),KCFLAGS=-Werror) $3 modules
endef

# $(call guest_kdir,FLAVOUR)
guest_kdir = $$(tools/vm/kernel --flavour $1 headers)

.PHONY: module FORCE
module: $(MODULE) ## Build build/kmod/qnpu.ko for the guest's kernel, or for KDIR=...

# Only Kbuild knows whether the module is up to date.
$(MODULE): FORCE
	$(call kbuild,$(@D),$(if $(KDIR),$(abspath $(KDIR)),$(call guest_kdir,amd64)))

$(BUILD)/kmod-%/qnpu.ko: FORCE
	$(call kbuild,$(@D),$(call guest_kdir,$*))

.PHONY: module-arm64
module-arm64: ## Check that the module compiles and links for arm64
	$(Q)tools/setup cross vm
	$(call kbuild,$(BUILD)/cross-arm64,$$(tools/vm/arm64-headers),\
		ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
