// SPDX-License-Identifier: MIT
/*
 * The runner preloads this into QEMU. When a proxied device is plugged in, QEMU 10 asks KVM to route
 * its legacy interrupt, even with no KVM, and crashes on the null pointer to KVM's state. Given an
 * empty state, it sends the request to descriptor 0, which is /dev/null, and ignores the refusal.
 * The card does not use that interrupt.
 *
 * The machines that avoid the request, pc and microvm, cannot have an Intel IOMMU.
 */

/* QEMU's own variable takes the place of this one. It exports it if it can load modules. */
void *kvm_state;

__attribute__((constructor)) static void give_empty_state(void)
{
	static _Alignas(64) char state[1 << 16];

	kvm_state = state;
}
