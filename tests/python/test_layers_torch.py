# SPDX-License-Identifier: MIT
"""The layers against PyTorch's in float64, whose shapes and edge cases they promise."""

import numpy as np
import pytest

import layer_oracles as oracle
from layer_oracles import assert_within, awkward, f64
from qrt import ai, native


@pytest.fixture
def agree(torch):
    def agree(ours, theirs, arrays, *args, ulps=0.5, **options):
        want = theirs(*(torch.from_numpy(f64(a).copy()) for a in arrays), *args, **options).numpy()
        assert_within(ours(*arrays, *args, **options), want, ulps * 2.0**-7 * np.abs(want) + 1e-5)

    return agree


@pytest.fixture
def F(torch):
    return torch.nn.functional


def test_products(rng, agree, F):
    for _ in range(40):
        x, w, options = oracle.conv_case(rng, False)
        agree(ai.conv_fprop, F.conv2d, (x, w), **options)
        x, w, options = oracle.conv_case(rng, True)
        agree(ai.conv_transpose_fprop, F.conv_transpose2d, (x, w), **options)
        agree(ai.linear_fprop, F.linear, (x, awkward(rng, (7, x.shape[-1]))))


def test_pools(rng, agree, F):
    for _ in range(40):
        (x, window), size = oracle.pool_case(rng), oracle.pair(rng, 1, 25)
        agree(ai.maxpool2d_fprop, F.max_pool2d, (x,), *window, ulps=0)
        for counts in (False, True):
            agree(ai.avgpool2d_fprop, F.avg_pool2d, (x,), *window, count_include_pad=counts)
        agree(ai.adaptive_maxpool2d_fprop, F.adaptive_max_pool2d, (x,), size, ulps=0)
        agree(ai.adaptive_avgpool2d_fprop, F.adaptive_avg_pool2d, (x,), size)


@pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")
def test_the_other_forms_of_a_size(rng, agree, F):
    x = awkward(rng, (2, 3, 9, 8))
    for sides in [(3, 3), (2, 3), (3, 4), (4, 2), (1, 1)]:
        w = awkward(rng, (3, 3, *sides))
        for padding in ("same", "valid", (2,)):
            for dilation in ((1,), (2, 1)):
                agree(ai.conv_fprop, F.conv2d, (x, w), padding=padding, dilation=dilation)
        agree(ai.conv_transpose_fprop, F.conv_transpose2d, (x, w), stride=[2], output_padding=[1])
    agree(ai.maxpool2d_fprop, F.max_pool2d, (x,), (3,), (2,), (1,))
    for size in [(None, 2), (4, None), (None, None)]:
        agree(ai.adaptive_maxpool2d_fprop, F.adaptive_max_pool2d, (x[0],), size)
        agree(ai.adaptive_avgpool2d_fprop, F.adaptive_avg_pool2d, (x,), size)


def test_the_rest(rng, agree, torch, F):
    for _ in range(10):
        x = awkward(rng, rng.integers(1, 12, 4), 3)
        y, vectors = awkward(rng, x.shape), oracle.batchnorm_case(rng, x.shape[1])
        agree(ai.batchnorm2d_fprop, F.batch_norm, (x, *vectors), eps=0.01, ulps=1)
        agree(ai.add_bias_fprop, lambda x, b: x + b[:, None, None], (x, vectors[0]))
        agree(ai.add_fprop, torch.add, (x, y))
        agree(native.mul_elementwise, torch.mul, (x, y))
        agree(native.calc_scaled_periodic_nl_fprop, lambda u, v: u.cos() * v, (x, y))
        agree(ai.relu_fprop, torch.relu, (x,))
        agree(ai.sigmoid_fprop, torch.sigmoid, (x,))
        agree(ai.softmax_fprop, lambda x: x.softmax(-1), (x,))
