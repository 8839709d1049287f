// SPDX-License-Identifier: MIT
// A program for Q.ANT's toolkit, which knows nothing of qrt. See docs/qant.md.
#include <qant_native_computing_toolkit.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

namespace toolkit = qant_native_computing_toolkit;

constexpr int any_device = QANT_NATIVE_COMPUTING_TOOLKIT_AUTO_NPU_ID;

// A matrix of values that bfloat16 holds exactly: each is the upper half of its float.
struct Matrix {
	std::vector<uint16_t> bits;
	int64_t shape[2];
	DLManagedTensorVersioned tensor{};

	Matrix(int64_t rows, int64_t cols, std::vector<float> values) : shape{ rows, cols }
	{
		for (float value : values) {
			uint32_t word;

			std::memcpy(&word, &value, sizeof(word));
			bits.push_back(word >> 16);
		}
		tensor.version.major = DLPACK_MAJOR_VERSION;
		tensor.dl_tensor = { bits.data(), { kDLCPU, 0 }, 2, { kDLBfloat, 16, 1 }, shape, nullptr, 0 };
	}
};

int main()
{
	Matrix x(1, 3, { 1, 2, 3 }), w(2, 3, { 1, 0, 1, 0.5, 0.5, -2 });
	std::unique_ptr<toolkit::generic::QantMemoryHandle, decltype(&toolkit::generic::npu_free)> kept(
		toolkit::generic::npu_upload(any_device, &w.tensor, toolkit::generic::Weights),
		toolkit::generic::npu_free);
	char driver[QANT_NATIVE_COMPUTING_TOOLKIT_DEFAULT_CHAR_ARR_LENGTH];

	if (!kept || toolkit::info::get_driver_info(any_device, driver, sizeof(driver)))
		return 1;
	DLManagedTensorVersioned *y = toolkit::native::linear_fprop_preloaded_weights(&x.tensor, kept.get());
	if (!y)
		return 1;

	std::printf("%s", driver);
	for (int64_t i = 0; i < y->dl_tensor.shape[1]; i++) {
		uint32_t word = uint32_t{ static_cast<uint16_t *>(y->dl_tensor.data)[i] } << 16;
		float value;

		std::memcpy(&value, &word, sizeof(value));
		std::printf(" %g", value);
	}
	std::printf("\n");
	y->deleter(y);
}
