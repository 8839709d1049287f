# SPDX-License-Identifier: MIT
"""The examples in the pages that need a card. test_docs.py runs the rest, on the host."""

import pages
import pytest

from support import BUILD, needs_card

WITH_CARD = [name for name in pages.PAGES if any(b.needs_card for b in pages.read(name))]


@needs_card
@pytest.mark.parametrize("name", WITH_CARD)
def test_the_examples_run(name, tmp_path):
    reader = pages.Reader(tmp_path, BUILD, "npu0")
    for block in pages.read(name):
        if block.file_name:
            reader.save(block)
        elif block.needs_card:
            for command in block.runnable:
                # This test is in a guest already.
                reader.shell(command.line.removeprefix("tools/vm/run -- "), command.expected)
