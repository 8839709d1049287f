# SPDX-License-Identifier: MIT
"""The example for torchrun, on loopback. It starts PyTorch three times, too slow for CI."""

import os
import re
import subprocess
import sys

from support import ROOT


def test_each_rank_takes_its_shard_under_torchrun():
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *loopback, "--nproc-per-node=2"]
    printed = subprocess.check_output(
        [*torchrun, ROOT / "libqrt/examples/many_cards.py"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
        timeout=300,
    )
    assert re.findall(r"(\d+) images", printed) == ["192", "168"]
    assert float(re.findall(r"(\S+)%", printed)[0]) > 90
