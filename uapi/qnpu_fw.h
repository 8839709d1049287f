/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The firmware file: a header, then a payload that the boot ROM copies to address 0 of the card's
 * SRAM and jumps to. All fields are little-endian.
 */
#ifndef QNPU_FW_H
#define QNPU_FW_H

#include <linux/types.h>

#define QNPU_FW_NAME "qnpu/qnpu.bin"
#define QNPU_FW_MAGIC "QNPU-FW\n"
#define QNPU_FW_FORMAT 1
#define QNPU_FW_MAX_PAYLOAD 0x10000

#define QNPU_FW_VERSION(major, minor, patch) ((__u32)(major) << 16 | (minor) << 8 | (patch))

/**
 * struct qnpu_fw_header - the start of the file
 * @magic: QNPU_FW_MAGIC, without its NUL
 * @format: QNPU_FW_FORMAT; in another format, all that follows may differ
 * @checksum: CRC-32 (as zlib computes it) of everything after this field, to the end of the file
 * @payload_size: bytes after the header; from 1 to QNPU_FW_MAX_PAYLOAD
 * @hw_major: the major of HW_VERSION that the firmware runs on
 * @interface: what it will report in FW_INTERFACE
 * @version: what it will report in FW_VERSION
 * @reserved: written as zero, ignored when read
 */
struct qnpu_fw_header {
	__u8 magic[8];
	__u32 format;
	__u32 checksum;
	__u32 payload_size;
	__u32 hw_major;
	__u32 interface;
	__u32 version;
	__u32 reserved[8];
};

enum qnpu_fw_error {
	QNPU_FW_OK = 0,
	QNPU_FW_NO_HEADER = 1,
	QNPU_FW_BAD_MAGIC = 2,
	QNPU_FW_BAD_FORMAT = 3,
	QNPU_FW_BAD_SIZE = 4,
	QNPU_FW_TRUNCATED = 5,
	QNPU_FW_TRAILING = 6,
	QNPU_FW_BAD_CHECKSUM = 7,
	QNPU_FW_BAD_HARDWARE = 8,
	QNPU_FW_BAD_INTERFACE = 9,
};

/*
 * The one parser, in qnpu_fw.c, for the driver, the boot ROM and the tools. It needs no C library.
 * These functions are in no installed library, and may change.
 *
 * Checks a file at any alignment. Unless the result is QNPU_FW_NO_HEADER, @header gets its fields
 * in the CPU's byte order. Any minor of the interface passes.
 */
enum qnpu_fw_error qnpu_fw_parse(const void *file, __u64 size, struct qnpu_fw_header *header);

/* What the checksum field should hold. @size is at least that of the header. */
__u32 qnpu_fw_checksum(const void *file, __u64 size);

/* Takes any value. */
const char *qnpu_fw_error_text(__u32 error);

#endif /* QNPU_FW_H */
