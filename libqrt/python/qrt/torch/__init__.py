# SPDX-License-Identifier: MIT
"""PyTorch models that train on the host, and run on the device in eval mode."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ModuleNotFoundError("qrt.torch needs PyTorch: pip install 'qrt[torch]'", name="torch")

from qrt.torch._calibrate import calibrate, set_analog
from qrt.torch._compare import Comparison, LayerError, compare
from qrt.torch._convert import convert
from qrt.torch._kan import KANLayer
from qrt.torch._report import Report

__all__ = [
    "Comparison",
    "KANLayer",
    "LayerError",
    "Report",
    "calibrate",
    "compare",
    "convert",
    "set_analog",
]
