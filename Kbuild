# SPDX-License-Identifier: GPL-2.0-only OR MIT
# qnpu.ko. `make module` builds it under build/; DKMS can run `make -C KDIR M=$PWD` on a copy of
# this file, kmod/ and uapi/.

# `make clean` reads this file without the kernel's configuration.
ifdef CONFIG_MODULES
ifndef CONFIG_DRM_ACCEL
$(error qnpu needs Linux 6.12 or later with the accel subsystem (CONFIG_DRM_ACCEL), which \
	$(KERNELRELEASE) lacks)
endif
qnpu-missing := $(strip $(foreach option,PCI_MSI FW_LOADER DRM_EXEC DRM_GEM_SHMEM_HELPER,\
	$(if $(CONFIG_$(option)),,CONFIG_$(option))))
ifneq ($(qnpu-missing),)
$(error qnpu needs $(qnpu-missing), which $(KERNELRELEASE) lacks)
endif
endif

# In the kernel's own tree, kmod/Kconfig chooses.
obj-$(if $(KBUILD_EXTMOD),m,$(CONFIG_DRM_ACCEL_QNPU)) := qnpu.o
qnpu-y := $(patsubst %,kmod/qnpu_%.o,bo card context coredump debugfs drv export failure footprint \
	hwmon import job lifecycle memory mmu params pin pm query recovery ring save sched submit \
	sysfs user) uapi/qnpu_fw.o uapi/qnpu_validate.o

ccflags-y := -I$(src)/kmod -I$(src)/uapi -I$(obj)

quiet_cmd_probe = PROBE   $@
      cmd_probe = $(CONFIG_SHELL) $(src)/kmod/probe $< $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) \
	-DMODULE -DKBUILD_MODNAME='"qnpu"' -DKBUILD_BASENAME='"probe"' >$@

$(obj)/qnpu_probed.h: $(src)/kmod/qnpu_compat.h $(src)/kmod/probe \
		$(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(qnpu-y)): $(obj)/qnpu_probed.h
targets += qnpu_probed.h
