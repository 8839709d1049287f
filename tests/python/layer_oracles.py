# SPDX-License-Identifier: MIT
"""The layers in plain numpy, in float64 and by the stepwise rules, and random cases for them."""

import itertools

import ml_dtypes
import numpy as np

from support import bf16, codes

EVERY_VALUE = np.arange(65536, dtype=np.uint16).view(ml_dtypes.bfloat16)


def f32(array):
    return np.asarray(array).astype(np.float32)


def f64(array):
    return np.asarray(array).astype(np.float64)


def R(values):
    return f32(bf16(values))


def assert_same_values(got, want):
    """Bit for bit, but any NaN matches any other."""
    want = bf16(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(
        *(np.where(np.isnan(f32(array)), 0x7FC0, codes(array)) for array in (got, want))
    )


def assert_within(got, want, bound):
    assert (got.dtype, got.shape) == (ml_dtypes.bfloat16, want.shape)
    excess = np.abs(f64(got) - want) - bound
    assert (excess <= 0).all(), f"{np.count_nonzero(~(excess <= 0))} values are out of bounds"


def relative_rms(got, want):
    return np.linalg.norm(f64(got) - want) / np.linalg.norm(want)


def awkward(rng, shape, scale=1.0):
    """Normal values in bfloat16, in one of several layouts."""
    values = bf16(rng.normal(size=shape) * scale)
    layout = rng.integers(4) if values.ndim else 0
    if layout == 1:
        return np.asfortranarray(values)
    if layout == 2:
        return np.flip(np.flip(values).copy())
    if layout == 3:
        return np.repeat(values, 2, -1)[..., ::2]
    return values


def pair(rng, low, high):
    return tuple(int(n) for n in rng.integers(low, high + 1, 2))


def conv_size(size, kernel, o):
    """Of the result. `o` holds the options, with an output_padding if the layer is transposed."""
    size, padding, stride = map(np.array, (size, o["padding"], o["stride"]))
    reach = (np.array(kernel) - 1) * o["dilation"] + 1
    if "output_padding" in o:
        return (size - 1) * stride - 2 * padding + reach + o["output_padding"]
    return (size + 2 * padding - reach) // stride + 1


def conv_case(rng, transposed):
    """Images (N, C, H, W), kernels and options."""
    while True:
        groups, c_in, c_out = int(rng.choice([1, 1, 2, 3])), *rng.integers(1, 7, 2)
        size, kernel = pair(rng, 1, 17), pair(rng, 1, 4)
        o = {"padding": pair(rng, 0, 3), "stride": pair(rng, 1, 3), "dilation": pair(rng, 1, 3)}
        if rng.random() < 0.2:
            kernel, o["padding"], o["stride"] = (1, 1), (0, 0), (1, 1)
        if transposed:
            o["output_padding"] = tuple(rng.integers(np.maximum(o["stride"], o["dilation"])))
        if conv_size(size, kernel, o).min() > 0:
            break
    channels = (groups * c_in, c_out) if transposed else (groups * c_out, c_in)
    x = awkward(rng, (rng.integers(1, 4), groups * c_in, *size))
    return x, awkward(rng, (*channels, *kernel)), o | {"groups": groups}


def _meetings(small, large, k, o, axis):
    """Indices i below `small` and i * stride - padding + k * dilation below `large`."""
    i = np.arange(small)
    j = i * o["stride"][axis] - o["padding"][axis] + k * o["dilation"][axis]
    return i[(j >= 0) & (j < large)], j[(j >= 0) & (j < large)]


def conv(x, w, o, product=np.multiply):
    """Sums over (c_in, ky, kx) in the type of `x`. A transposed one scatters, as it is defined."""
    transposed, groups = "output_padding" in o, o["groups"]
    c_in, c_out = x.shape[1] // groups, w.shape[1] if transposed else len(w) // groups
    y = np.zeros((len(x), groups * c_out, *conv_size(x.shape[2:], w.shape[2:], o)), x.dtype)
    small, large = (x, y) if transposed else (y, x)
    for g, c, ky, kx in itertools.product(*map(range, (groups, c_in, *w.shape[2:]))):
        rows = _meetings(small.shape[2], large.shape[2], ky, o, 0)
        cols = _meetings(small.shape[3], large.shape[3], kx, o, 1)
        filters, to = slice(g * c_out, (g + 1) * c_out), int(transposed)
        weights = w[g * c_in + c, :, ky, kx] if transposed else w[filters, c, ky, kx]
        pixels = x[:, g * c_in + c, rows[1 - to][:, None], cols[1 - to]]
        terms = product(weights[:, None, None], pixels[:, None])
        y[:, filters, rows[to][:, None], cols[to]] += terms
    return y


def sum_bound(y, terms, magnitude):
    return 2.0**-8 * np.abs(y) + terms * 2.0**-24 * magnitude


def assert_conv(got, x, w, o):
    y = conv(f64(x), f64(w), o)
    terms = x.shape[1] // o["groups"] * w.shape[2] * w.shape[3]
    assert_within(got, y, sum_bound(y, terms, conv(np.abs(f64(x)), np.abs(f64(w)), o)))


def pool_case(rng):
    """Images, and kernel_size, stride and padding."""
    kernel = pair(rng, 1, 5)
    padding = tuple(int(rng.integers(k // 2 + 1)) for k in kernel)
    size = [rng.integers(max(k - 2 * p, 1), 20) for k, p in zip(kernel, padding, strict=True)]
    x = awkward(rng, (rng.integers(1, 3), rng.integers(1, 40), *size))
    return x, (kernel, pair(rng, 1, 4), padding)


def sliding(shape, kernel, stride, padding):
    """For each image axis, the slices that the windows cover."""
    return [
        [slice(max(start, 0), start + k) for start in range(-p, n + p - k + 1, s)]
        for n, k, s, p in zip(shape[-2:], kernel, stride, padding, strict=True)
    ]


def adaptive(shape, size):
    return [
        [slice(i * n // m, -(-(i + 1) * n // m)) for i in range(m)]
        for n, m in zip(shape[-2:], size, strict=True)
    ]


def pool(x, windows, reduce):
    """`reduce` takes a window's cells, in row order along the last axis."""
    cells = [
        [reduce(x[..., rows, cols].reshape(*x.shape[:-2], -1)) for cols in windows[1]]
        for rows in windows[0]
    ]
    return np.moveaxis(np.array(cells), (0, 1), (-2, -1))


def batchnorm_case(rng, channels):
    means, variances, weights, bias = (awkward(rng, (channels,)) for _ in range(4))
    return means, np.abs(variances), weights, bias


def batchnorm(x, means, variances, weights, bias, eps):
    m, v, w, b = (f64(vector)[:, None, None] for vector in (means, variances, weights, bias))
    return (f64(x) - m) / np.sqrt(v + eps) * w + b


def kan_case(rng, lead, n_out, n_in, n_k, scale=1.0):
    phis = bf16(rng.uniform(-np.pi, np.pi, (n_out, n_in, n_k)))
    ks = bf16(np.arange(1, n_k + 1))
    return awkward(rng, (*lead, n_in), scale), phis, awkward(rng, phis.shape), ks


def kan(x, phis, ampls, ks):
    products = f64(x)[..., None, :, None] * f64(ks)
    return (np.cos(products + f64(phis)) * f64(ampls)).sum((-1, -2))


# The stepwise rules. Every array here is float32.


def cos(x):
    return f32(np.cos(f64(x)))


def exp(x):
    return f32(np.exp(f64(x)))


def sum_in_order(terms):
    total = np.zeros(terms.shape[:-1], np.float32)
    for k in range(terms.shape[-1]):
        total += terms[..., k]
    return total


def stepwise_linear(x, w):
    return R(sum_in_order(R(f32(x)[..., None, :] * f32(w))))


def stepwise_conv(x, w, o):
    return R(conv(f32(x), f32(w), o, lambda a, b: R(a * b)))


def stepwise_sigmoid(x):
    return R(1 / R(1 + R(exp(-f32(x)))))


def stepwise_softmax(x):
    e = R(exp(x))
    return R(e / R(sum_in_order(e))[..., None])


def stepwise_batchnorm(x, means, variances, weights, bias, eps):
    m, v, w, b = (f32(vector)[:, None, None] for vector in (means, variances, weights, bias))
    d = R(np.sqrt(R(v + R(eps))))
    return R(R(R(R(f32(x) - m) / d) * w) + b)


def stepwise_kan(x, phis, ampls, ks):
    angles = R(R(f32(ks) * f32(x)[..., None, :, None]) + f32(phis))
    terms = R(R(cos(angles)) * f32(ampls))
    total = np.zeros(terms.shape[:-2], np.float32)
    for i, k in np.ndindex(terms.shape[-2:]):
        total = R(total + terms[..., i, k])
    return total
