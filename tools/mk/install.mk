# SPDX-License-Identifier: MIT
# Installing, Debian packages, and the record of the interfaces. See docs/install.md.

PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
DATADIR = $(PREFIX)/share
MANDIR = $(DATADIR)/man
ZSHDIR = $(DATADIR)/zsh/site-functions
SRCDIR = $(PREFIX)/src
FIRMWAREDIR = $(PREFIX)/lib/firmware
UDEVDIR = $(PREFIX)/lib/udev/rules.d
PARTS = library tools firmware driver

INSTALL_NEEDS_library := $(LIBQRT_SO) $(LIBQRT_A)
INSTALL_NEEDS_tools := $(BUILD)/bin/qrt
INSTALL_NEEDS_firmware := $(FIRMWARE)
INSTALL_NEEDS_driver := Kbuild
INSTALL_NEEDS_onnxruntime := ort-plugin
INSTALL_NEEDS_qant := qant
install_needs = $(or $(INSTALL_NEEDS_$1),\
	$(error PARTS has '$1'; the parts are library, tools, firmware, driver, qant and onnxruntime))

# The groups of tools/setup that the parts need, so that all that is missing is named at once.
INSTALL_GROUP_library := library
INSTALL_GROUP_tools := build
INSTALL_GROUP_firmware := firmware
INSTALL_GROUPS := $(strip $(foreach part,$(PARTS),$(INSTALL_GROUP_$(part))))
INSTALL_NEEDS := $(if $(INSTALL_GROUPS),$(call need,$(INSTALL_GROUPS))) \
	$(foreach part,$(PARTS),$(call install_needs,$(part)))

PRIVATE_LIBS = $(strip $(LIBQRT_LIBS) -pthread)
installer = $(foreach name,BUILD VERSION PRIVATE_LIBS DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR \
	DATADIR MANDIR ZSHDIR SRCDIR FIRMWAREDIR UDEVDIR,$(name)='$(subst ','\'',$($(name)))') \
	tools/install

.PHONY: install uninstall deb check-deb abi-baseline
install: $(INSTALL_NEEDS) ## Install under PREFIX and DESTDIR
	$(Q)$(installer) add $(PARTS)

uninstall: ## Remove what `install` put there, given the same variables
	$(Q)$(installer) remove $(PARTS)

# dpkg writes in the source tree and beside it, so it gets a copy, and none of this make's flags.
DEB_TREE := $(BUILD)/deb/qrt-$(VERSION)
deb: ## Install what is missing, build Debian packages in build/deb, and run lintian
	$(Q)tools/setup build firmware deb
	$(Q)rm -rf $(BUILD)/deb && mkdir -p $(DEB_TREE)
	$(Q)cp -a Kbuild Makefile $(wildcard *.md) debian docs firmware kmod libqrt tools uapi $(DEB_TREE)
	$(Q)cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage -b --no-sign
	$(Q)rm -rf $(DEB_TREE)
	$(Q)lintian --fail-on error $(BUILD)/deb/*.changes

check-deb: deb ## Install the packages in a scratch Debian root and boot its module; needs root
	$(Q)tools/setup card vm root
	$(Q)+$(SUBMAKE) firmware sim
	$(Q)tests/install/packages $(BUILD)

abi-baseline: $(LIBQRT_SO) ## Record today's C interface and uAPI as those that must not break
	$(Q)tools/setup abi
	$(Q)$(PYTHON) tests/abi/record.py $(LIBQRT_SO) tests/abi/baseline.inc

HOST_NEEDS += firmware
