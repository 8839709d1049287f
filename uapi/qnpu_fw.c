// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "qnpu_fw.h"

#include "qnpu_hw.h"

#ifdef __KERNEL__
#include <linux/kernel.h>
#else
#include <stddef.h>
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#endif

#define FIELD(bytes, name) load32((bytes) + offsetof(struct qnpu_fw_header, name))

static __u32 load32(const __u8 *bytes)
{
	return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (__u32)bytes[3] << 24;
}

/* Bit by bit: the file is small, and the kernel, the card and the tools share no CRC routine. */
__u32 qnpu_fw_checksum(const void *file, __u64 size)
{
	const __u8 *bytes = file;
	__u32 crc = ~0u;

	for (__u64 i = offsetof(struct qnpu_fw_header, payload_size); i < size; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (-(crc & 1) & 0xedb88320);
	}
	return ~crc;
}

enum qnpu_fw_error qnpu_fw_parse(const void *file, __u64 size, struct qnpu_fw_header *header)
{
	const __u8 *bytes = file;

	if (size < sizeof(*header))
		return QNPU_FW_NO_HEADER;

	*header = (struct qnpu_fw_header){
		.format = FIELD(bytes, format),
		.checksum = FIELD(bytes, checksum),
		.payload_size = FIELD(bytes, payload_size),
		.hw_major = FIELD(bytes, hw_major),
		.interface = FIELD(bytes, interface),
		.version = FIELD(bytes, version),
	};
	for (unsigned int i = 0; i < sizeof(header->magic); i++) {
		header->magic[i] = bytes[i];
		if (bytes[i] != (__u8)QNPU_FW_MAGIC[i])
			return QNPU_FW_BAD_MAGIC;
	}

	if (header->format != QNPU_FW_FORMAT)
		return QNPU_FW_BAD_FORMAT;
	if (!header->payload_size || header->payload_size > QNPU_FW_MAX_PAYLOAD)
		return QNPU_FW_BAD_SIZE;
	if (size - sizeof(*header) < header->payload_size)
		return QNPU_FW_TRUNCATED;
	if (size - sizeof(*header) > header->payload_size)
		return QNPU_FW_TRAILING;
	if (header->checksum != qnpu_fw_checksum(file, size))
		return QNPU_FW_BAD_CHECKSUM;
	if (header->hw_major != QNPU_HW_MAJOR)
		return QNPU_FW_BAD_HARDWARE;
	if (QNPU_VERSION_MAJOR(header->interface) != QNPU_INTERFACE_MAJOR)
		return QNPU_FW_BAD_INTERFACE;
	return QNPU_FW_OK;
}

const char *qnpu_fw_error_text(__u32 error)
{
	static const char *const texts[] = {
		[QNPU_FW_OK] = "no error",
		[QNPU_FW_NO_HEADER] = "too short to hold a header",
		[QNPU_FW_BAD_MAGIC] = "not a qnpu firmware image",
		[QNPU_FW_BAD_FORMAT] = "unknown image format version",
		[QNPU_FW_BAD_SIZE] = "payload is empty or too large for the card",
		[QNPU_FW_TRUNCATED] = "image is truncated",
		[QNPU_FW_TRAILING] = "extra bytes after the payload",
		[QNPU_FW_BAD_CHECKSUM] = "checksum mismatch: the image is corrupt",
		[QNPU_FW_BAD_HARDWARE] = "built for another major version of the hardware",
		[QNPU_FW_BAD_INTERFACE] = "incompatible major version of the firmware interface",
	};

	return error < ARRAY_SIZE(texts) ? texts[error] : "unknown error";
}
