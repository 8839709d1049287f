# SPDX-License-Identifier: MIT
"""The package on a machine with no PyTorch."""

from support import run_python


def test_only_qrt_torch_needs_pytorch():
    printed = run_python("""
        import inspect, sys
        sys.modules["torch"] = None
        import qrt
        assert "ai" in dict(inspect.getmembers(qrt))
        try:
            import qrt.torch
        except ImportError as error:
            print(error)
    """)
    assert "needs PyTorch: pip install 'qrt[torch]'" in printed
