// SPDX-License-Identifier: MIT
/* Runs on the build machine: `pack <PAYLOAD >IMAGE` puts the header in front of a payload. */
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "firmware.h"

int main(void)
{
	/* The spare byte lets the parser see a payload that is too large. */
	static struct {
		struct qnpu_fw_header header;
		__u8 payload[QNPU_FW_MAX_PAYLOAD + 1];
	} image;
	size_t payload_size = fread(image.payload, 1, sizeof(image.payload), stdin);
	size_t size = sizeof(image.header) + payload_size;
	struct qnpu_fw_header parsed;
	enum qnpu_fw_error error;

	if (ferror(stdin))
		err(1, "cannot read the payload");

	memcpy(image.header.magic, QNPU_FW_MAGIC, sizeof(image.header.magic));
	image.header.format = htole32(QNPU_FW_FORMAT);
	image.header.payload_size = htole32(payload_size);
	image.header.hw_major = htole32(QNPU_HW_MAJOR);
	image.header.interface = htole32(FIRMWARE_INTERFACE);
	image.header.version = htole32(FIRMWARE_VERSION);
	image.header.checksum = htole32(qnpu_fw_checksum(&image, size));

	error = qnpu_fw_parse(&image, size, &parsed);
	if (error)
		errx(1, "%s", qnpu_fw_error_text(error));
	if (fwrite(&image, size, 1, stdout) != 1 || fflush(stdout))
		err(1, "cannot write the image");
	return 0;
}
