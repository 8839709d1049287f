// SPDX-License-Identifier: MIT
/* The firmware file: the one that the build made, and damaged copies of it. */
#include <firmware.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define FIELD(name) offsetof(struct qnpu_fw_header, name)

static struct image image;

static void load(void)
{
	image_load(&image);
}

/* From a copy of the exact size, so that ASan sees any read past the end. */
static enum qnpu_fw_error parse(size_t size)
{
	void *copy = malloc(MAX(size, 1));
	struct qnpu_fw_header header;
	enum qnpu_fw_error error;

	memcpy(copy, (char *)&image + offsetof(struct image, header), size);
	error = qnpu_fw_parse(copy, size, &header);
	free(copy);
	return error;
}

START_TEST(built_image_is_good)
{
	struct qnpu_fw_header header;

	ck_assert_uint_eq(qnpu_fw_parse(&image.header, image.size, &header), QNPU_FW_OK);
	ck_assert_uint_eq(header.version, FIRMWARE_VERSION);
	ck_assert_uint_eq(header.interface, FIRMWARE_INTERFACE);
	ck_assert_uint_eq(header.payload_size, image.size - 64);
}
END_TEST

START_TEST(checksum_is_crc32)
{
	/* The standard check value, after the 16 bytes that the sum leaves out. */
	ck_assert_uint_eq(qnpu_fw_checksum("................123456789", 25), 0xcbf43926);
}
END_TEST

static const struct {
	size_t field;
	uint32_t value;
	enum qnpu_fw_error error;
} edits[] = {
	{ FIELD(magic) + 4, 0, QNPU_FW_BAD_MAGIC },
	{ FIELD(format), QNPU_FW_FORMAT + 1, QNPU_FW_BAD_FORMAT },
	{ FIELD(payload_size), 0, QNPU_FW_BAD_SIZE },
	{ FIELD(payload_size), QNPU_FW_MAX_PAYLOAD + 1, QNPU_FW_BAD_SIZE },
	{ FIELD(payload_size), ~0u, QNPU_FW_BAD_SIZE },
	{ FIELD(payload_size), QNPU_FW_MAX_PAYLOAD, QNPU_FW_TRUNCATED },
	{ FIELD(payload_size), 1, QNPU_FW_TRAILING },
	{ FIELD(hw_major), QNPU_HW_MAJOR + 1, QNPU_FW_BAD_HARDWARE },
	{ FIELD(interface), QNPU_VERSION(QNPU_INTERFACE_MAJOR + 1, 0), QNPU_FW_BAD_INTERFACE },
	{ FIELD(interface), QNPU_VERSION(QNPU_INTERFACE_MAJOR - 1, 9), QNPU_FW_BAD_INTERFACE },
	{ FIELD(interface), QNPU_VERSION(QNPU_INTERFACE_MAJOR, 0xffff), QNPU_FW_OK },
	{ FIELD(reserved), ~0u, QNPU_FW_OK },
};

START_TEST(each_field_has_its_verdict)
{
	memcpy((char *)&image.header + edits[_i].field, &edits[_i].value, sizeof(uint32_t));
	image.header.checksum = qnpu_fw_checksum(&image.header, image.size);
	ck_assert_uint_eq(parse(image.size), edits[_i].error);
}
END_TEST

START_TEST(every_cut_is_refused)
{
	for (size_t size = 0; size < image.size; size++)
		ck_assert_uint_eq(parse(size), size < 64 ? QNPU_FW_NO_HEADER : QNPU_FW_TRUNCATED);
	ck_assert_uint_eq(parse(image.size + 1), QNPU_FW_TRAILING);
}
END_TEST

START_TEST(every_flipped_bit_is_refused)
{
	uint8_t *bytes = (uint8_t *)&image + offsetof(struct image, header);

	image.size = 200;
	image_seal(&image);
	for (size_t bit = 0; bit < 8 * image.size; bit++) {
		bytes[bit / 8] ^= 1 << bit % 8;
		if (bit / 8 >= FIELD(hw_major))
			ck_assert_uint_eq(parse(image.size), QNPU_FW_BAD_CHECKSUM);
		else
			ck_assert_uint_ne(parse(image.size), QNPU_FW_OK);
		bytes[bit / 8] ^= 1 << bit % 8;
	}
	ck_assert_uint_eq(parse(image.size), QNPU_FW_OK);
}
END_TEST

START_TEST(each_error_has_its_own_text)
{
	for (uint32_t a = 0; a <= QNPU_FW_BAD_INTERFACE + 1; a++)
		for (uint32_t b = 0; b < a; b++)
			ck_assert_str_ne(qnpu_fw_error_text(a), qnpu_fw_error_text(b));
}
END_TEST

SUITE(image)
{
	tcase_add_checked_fixture(tc, load, NULL);
	tcase_add_test(tc, built_image_is_good);
	tcase_add_test(tc, checksum_is_crc32);
	tcase_add_loop_test(tc, each_field_has_its_verdict, 0, ARRAY_SIZE(edits));
	tcase_add_test(tc, every_cut_is_refused);
	tcase_add_test(tc, every_flipped_bit_is_refused);
	tcase_add_test(tc, each_error_has_its_own_text);
}
