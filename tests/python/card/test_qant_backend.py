# SPDX-License-Identifier: MIT
"""Our library with Q.ANT's ABI, over qnpu cards."""

from support import BUILD, needs_card
from tool_support import tool


@needs_card
def test_each_card_is_a_device_of_the_vendors_abi():
    ours = {"QRT_QANT_LIBRARY": BUILD / "lib/qrt-qant/libqant_native_computing_driver.so"}
    serials = {d["name"]: d["serial"] for d in tool("list", "--json", **ours).report()["devices"]}
    assert [serials.get(f"qant{n}") for n in range(3)] == [serials["npu0"], serials["npu1"], None]
    stages = tool("selftest", "-d", "qant1", "-s", "mul,matvec", "--json", **ours).report()[
        "stages"
    ]
    assert [stage["result"] for stage in stages] == ["passed"] * 2
