# SPDX-License-Identifier: MIT
"""Helpers for arrays."""

import numpy as np

from qrt._interop import Array, refuse_masked

__all__ = ["align_ndarray_page_boundary"]

#: The card's page, whatever the host's.
_PAGE = 4096


def align_ndarray_page_boundary(a: Array) -> Array:
    """`a` itself if it starts on a 4096-byte boundary, or else a copy that does.

    A card reads such an array in place; any other is copied for each call.
    """
    if not isinstance(a, np.ndarray):
        raise TypeError(f"a must be a numpy array, not {type(a).__name__}")
    refuse_masked(a, "a")
    if a.ctypes.data % _PAGE == 0:
        return a
    if a.dtype.hasobject:
        raise TypeError("a holds Python objects, so it cannot be aligned")
    memory = np.empty(a.nbytes + _PAGE, np.uint8)
    aligned: Array = np.ndarray(a.shape, a.dtype, memory, offset=-memory.ctypes.data % _PAGE)
    aligned[...] = a
    return aligned
