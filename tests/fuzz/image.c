// SPDX-License-Identifier: MIT
/* The firmware file's parser. */
#include <qnpu_fw.h>
#include <qnpu_hw.h>
#include <string.h>

#include "fuzz.h"

#define HEADER sizeof(struct qnpu_fw_header)

static enum qnpu_fw_error parse(const uint8_t *file, size_t size)
{
	struct qnpu_fw_header header;
	enum qnpu_fw_error error = qnpu_fw_parse(file, size, &header);

	require(strcmp(qnpu_fw_error_text(error), qnpu_fw_error_text(~0u)) != 0);
	if (error)
		return error;
	require(!memcmp(&header, file, offsetof(struct qnpu_fw_header, reserved)));
	require(!memcmp(header.magic, QNPU_FW_MAGIC, sizeof(header.magic)));
	require(header.format == QNPU_FW_FORMAT && header.hw_major == QNPU_HW_MAJOR);
	require(QNPU_VERSION_MAJOR(header.interface) == QNPU_INTERFACE_MAJOR);
	require(header.payload_size == size - HEADER && size > HEADER);
	require(header.payload_size <= QNPU_FW_MAX_PAYLOAD);
	return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint32_t payload_size = size - HEADER, checksum;
	uint8_t *file;

	parse(data, size);
	if (size <= HEADER)
		return 0;

	/* Again with a true size and checksum, which a fuzzer would hardly find, at an odd address. */
	file = malloc(size + 1);
	require(file);
	memcpy(++file, data, size);
	memcpy(file + offsetof(struct qnpu_fw_header, payload_size), &payload_size, 4);
	checksum = qnpu_fw_checksum(file, size);
	memcpy(file + offsetof(struct qnpu_fw_header, checksum), &checksum, 4);
	if (!parse(file, size)) {
		require(parse(file, size - 1));
		file[checksum % size] ^= 1 << checksum % 7;
		require(parse(file, size));
	}
	free(file - 1);
	return 0;
}
