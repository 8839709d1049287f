# SPDX-License-Identifier: MIT
import pytest

import qrt
from support import ON_CARD, bf16


def test_only_the_emulator_takes_an_analog_model():
    if ON_CARD:
        with pytest.raises(RuntimeError, match="npu0 is a card"):
            qrt.config(analog={"dac_bits": 2})
    x = bf16([1, 0.25])
    with qrt.config(analog={"dac_bits": 2}, device="emu"):
        assert qrt.native.mul_elementwise(x, x).tolist() == [1, 0]
    assert qrt.native.mul_elementwise(x, x).tolist() == [1, 0.0625]
