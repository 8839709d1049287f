/* SPDX-License-Identifier: MIT */
/*
 * The C interface of Q.ANT's native computing toolkit 2.5, as qrt provides it on its own devices.
 * In C++, each part is in a namespace within qant_native_computing_toolkit.
 *
 * Tensors are bfloat16, in host memory; a comment gives each one's shape. An argument is only
 * borrowed, and the caller frees a result with its deleter. After a failure, which is explained on
 * stderr, a call gives NULL or -1. Any number of threads may call at once.
 */
#ifndef QANT_NATIVE_COMPUTING_TOOLKIT_H
#define QANT_NATIVE_COMPUTING_TOOLKIT_H

#include <stdbool.h>
#include <stddef.h>

#include "qant_dlpack.h"

#define QANT_NATIVE_COMPUTING_TOOLKIT_MAJOR_VERSION 2
#define QANT_NATIVE_COMPUTING_TOOLKIT_MINOR_VERSION 5
/* As an id: the first device that can do what is asked. */
#define QANT_NATIVE_COMPUTING_TOOLKIT_AUTO_NPU_ID (-1)
#define QANT_NATIVE_COMPUTING_TOOLKIT_DEFAULT_CHAR_ARR_LENGTH 1024

/* clang-format off */
#ifdef __cplusplus
#define QANT_PART(name) namespace qant_native_computing_toolkit { namespace name { extern "C" {
#define QANT_END_PART } } }
#else
#define QANT_PART(name)
#define QANT_END_PART
#endif
/* clang-format on */

typedef const struct DLManagedTensorVersioned *qant_input;
typedef struct DLManagedTensorVersioned *qant_result;
typedef char qant_text[QANT_NATIVE_COMPUTING_TOOLKIT_DEFAULT_CHAR_ARR_LENGTH];

#pragma GCC visibility push(default)

QANT_PART(generic)

typedef enum QantDeviceCapability {
	Mul = 0,
	NonLin = 1,
	Dft = 2,
	MemHandling = 3,
} QantDeviceCapability;

typedef enum QantDataRole {
	Weights = 0,
	Features = 1,
} QantDataRole;

/* A matrix on a device. */
typedef struct QantMemoryHandle QantMemoryHandle;

/* A device is also opened by its first use. Handles stay valid when it is released. */
int init_npu(int32_t id);
int release_npu(int32_t id);

/* Lists the devices that have all @n abilities. @count is set even if @capacity is too small. */
int get_available_npus(const QantDeviceCapability *abilities, size_t n, uint32_t *ids,
		       qant_text *serials, size_t capacity, size_t *count);

/* An allocated matrix holds zeros. Weights cannot be downloaded. */
QantMemoryHandle *npu_allocate(int32_t id, size_t rows, size_t cols, QantDataRole role);
QantMemoryHandle *npu_upload(int32_t id, qant_input matrix, QantDataRole role);
int npu_upload_into(const QantMemoryHandle *handle, qant_input matrix);
qant_result npu_download(const QantMemoryHandle *handle);
int npu_free(QantMemoryHandle *handle);

QANT_END_PART

QANT_PART(native)

#ifdef __cplusplus
using generic::QantMemoryHandle;
#endif

/* u * v and cos(u) * v, for vectors of one length. */
qant_result mul_npu(int32_t id, qant_input u, qant_input v);
qant_result calc_scaled_periodic_nl_fprop(int32_t id, qant_input u, qant_input v);

/* x @ w.T, for x (n, k) and w (m, k). */
qant_result linear_fprop(int32_t id, qant_input x, qant_input w);
qant_result linear_fprop_preloaded_weights(qant_input x, const QantMemoryHandle *w);
int linear_fprop_preloaded(const QantMemoryHandle *x, const QantMemoryHandle *w,
			   const QantMemoryHandle *result);

/* The unnormalised forward transform of each row. Its elements are kDLBcomplex, of 32 bits. */
qant_result dft(int32_t id, qant_input rows);

QANT_END_PART

QANT_PART(ai)

typedef struct ConvWeightsHandle ConvWeightsHandle;
typedef struct ConvTransposeWeightsHandle ConvTransposeWeightsHandle;

/* @x is (N, C) in the first and (N, C, H, W) in the second, and @bias is (C). */
qant_result add_bias_fprop(int32_t id, qant_input x, qant_input bias);
qant_result add_bias_for_conv2d_fprop(int32_t id, qant_input x, qant_input bias);

/* Of a vector; the softmax is of each row of a matrix. */
qant_result relu_fprop(int32_t id, qant_input x);
qant_result sigmoid_fprop(int32_t id, qant_input x);
qant_result softmax_fprop(int32_t id, qant_input x);

/* A Fourier KAN layer, for x (N, n_in), phis and ampls (n_out, n_in, n_k), and ks (n_k). */
qant_result calc_kan_layer_fprop(int32_t id, qant_input x, qant_input phis, qant_input ampls,
				 qant_input ks);

/* From here on, @x is (N, C, H, W). Here @w is (C_out, C, kh, kw). */
qant_result conv_fprop(int32_t id, qant_input x, qant_input w, size_t padding, size_t stride,
		       size_t dilation);
ConvWeightsHandle *upload_conv_weights(int32_t id, qant_input w);
qant_result conv_fprop_preloaded_weights(qant_input x, const ConvWeightsHandle *w, size_t padding,
					 size_t stride, size_t dilation);
int conv_weights_free(ConvWeightsHandle *w);

/* @w is (C, C_out, kh, kw). */
qant_result conv_transpose_fprop(int32_t id, qant_input x, qant_input w, size_t padding,
				 size_t stride, size_t dilation, size_t output_padding);
ConvTransposeWeightsHandle *upload_conv_transpose_weights(int32_t id, qant_input w);
qant_result conv_transpose_fprop_preloaded_weights(qant_input x,
						   const ConvTransposeWeightsHandle *w,
						   size_t padding, size_t stride, size_t dilation,
						   size_t output_padding);
int conv_transpose_weights_free(ConvTransposeWeightsHandle *w);

/* (x - mean) / sqrt(variance + eps) * w + bias, for vectors (C). */
qant_result batchnorm2d_fprop(int32_t id, qant_input x, qant_input mean, qant_input variance,
			      qant_input w, qant_input bias, float eps);

/* @height and @width are the window's, or for an adaptive pool the result's. */
qant_result maxpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width, size_t padding,
			    size_t stride);
qant_result avgpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width, size_t padding,
			    size_t stride, bool count_include_pad);
qant_result adaptive_maxpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width);
qant_result adaptive_avgpool2d_fprop(int32_t id, qant_input x, size_t height, size_t width);

QANT_END_PART

QANT_PART(info)

#ifdef __cplusplus
using generic::QantDeviceCapability;
#endif

/* Only a card's temperatures are measured. The rest are nominal values. */
typedef struct {
	double temp_pd1, temp_pd2, temp_pd3, temp_dac_1, temp_dac_2;
	double voltage_1v8, voltage_3v3, voltage_6v0_1, voltage_6v0_2, voltage_6v2, voltage_6v5;
	double voltage_8v0_1, voltage_8v0_2, voltage_12v, voltage_12v5, voltage_n12v5;
	double current_12v;
} QantSensorInfo;

typedef struct {
	qant_text fw_version, zephyr_version, board_serial_no;
} QantVersionInfo;

/* Seconds since the last reset, and the idle part of them. */
typedef struct {
	double timebased_counter, stalling_counter;
} QantPerformanceCounterInfo;

/* Starts a log in @folder, once for the process. Levels run from 0, a trace, to 4, errors only. */
int setup_logging(const char *folder, int level);

int get_driver_info(int32_t id, char *out, size_t size);
int get_sensor_info(int32_t id, QantSensorInfo *out);
int get_version_info(int32_t id, QantVersionInfo *out);
/* @count is set even if @capacity is too small. */
int get_capabilities(int32_t id, QantDeviceCapability *out, size_t capacity, size_t *count);
int reset_perf_counter(int32_t id);
int get_perf_counter(int32_t id, QantPerformanceCounterInfo *out);

QANT_END_PART

#pragma GCC visibility pop

#endif /* QANT_NATIVE_COMPUTING_TOOLKIT_H */
