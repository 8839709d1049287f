# SPDX-License-Identifier: MIT
"""qrt.info.setup_logging."""

import pytest

from qrt import info
from support import run_python


def test_logging_goes_to_the_folder_and_keeps_to_its_level(tmp_path):
    run_python(f"""
        import ml_dtypes, numpy as np
        from qrt import info, native
        x = np.ones(3, ml_dtypes.bfloat16)
        for name, level in [("a/trace", 0), ("error", 4)]:
            info.setup_logging(f"{tmp_path}/{{name}}", level)
            native.mul_elementwise(x, x)
    """)
    assert (tmp_path / "a/trace/qrt.log").read_text().count("a job of 1 commands") == 1
    assert (tmp_path / "error/qrt.log").read_text() == ""
    with pytest.raises(ValueError, match="loglevel is 5"):
        info.setup_logging(tmp_path / "unmade", 5)
    assert not (tmp_path / "unmade").exists()
