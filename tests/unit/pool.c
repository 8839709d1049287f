// SPDX-License-Identifier: MIT
#include "core/pool.h"

#include "support.h"

START_TEST(blocks_are_aligned_and_used_again)
{
	static const size_t sizes[] = { 0, 1, 4096, 4097, 36865, 3000001 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct qrt_block *first, *second;

		expect_ok(qrt_pool_get(qrt_host_pool(), sizes[i], &first));
		ck_assert_uint_eq((uintptr_t)first->data % QRT_PAGE_SIZE, 0);
		ck_assert_uint_ge(first->size, sizes[i]);
		ck_assert_uint_le(first->size, sizes[i] + sizes[i] / 4 + QRT_PAGE_SIZE);
		memset(first->data, 1, sizes[i]);
		qrt_pool_put(first);
		expect_ok(qrt_pool_get(qrt_host_pool(), sizes[i], &second));
		ck_assert_ptr_eq(second, first);
		qrt_pool_put(second);
	}
}
END_TEST

START_TEST(idle_memory_stays_under_the_cap)
{
	struct qrt_pool *pool = qrt_host_pool();
	size_t cap = pool->max_idle_bytes;
	struct qrt_block *blocks[6];

	ck_assert_uint_le(cap, 1 << 30);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		expect_ok(qrt_pool_get(pool, i ? cap / 4 : cap + 1, &blocks[i]));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		qrt_pool_put(blocks[i]);
		ck_assert_uint_le(pool->idle_bytes, cap);
	}
	ck_assert_uint_gt(pool->idle_bytes, cap / 2);
	qrt_pool_trim();
	ck_assert_uint_eq(pool->idle_bytes, 0);
}
END_TEST

SUITE(pool)
{
	tcase_add_test(tc, blocks_are_aligned_and_used_again);
	tcase_add_test(tc, idle_memory_stays_under_the_cap);
}
