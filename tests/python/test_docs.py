# SPDX-License-Identifier: MIT
"""The examples in the README and in docs/. pages.py says what an example must look like."""

import functools
import re

import pages
import pytest

from support import make

WITH_EXAMPLES = [name for name in pages.PAGES if pages.read(name)]
WITH_TORCH = [name for name in pages.PAGES if any(b.needs_torch for b in pages.read(name))]
NOT_RUN = {
    f"{name}: {command.bare}": command
    for name in WITH_EXAMPLES
    for block in pages.read(name)
    for command in block.commands
    if command.run_elsewhere or command.exemption
}


@functools.cache
def make_targets():
    database = make("--print-data-base", "--question", "help").stdout
    return set(re.findall(r"^([\w-]+):(?!=)", database, re.MULTILINE))


def unknown_targets(command):
    calls = re.findall(r"(?:^|&& |sudo )make ([^&;|]*)", re.sub(r"'.*?'", "", command))
    words = {word for call in calls for word in call.split()}
    return {word for word in words if re.fullmatch(r"[a-z][\w-]*", word)} - make_targets()


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, prefix):
    blocks = [block for block in pages.read(name) if not (block.needs_card or block.needs_torch)]
    pages.Reader(tmp_path, prefix, "emu").follow(blocks)


@pytest.mark.parametrize("name", WITH_TORCH)
def test_the_examples_that_need_torch_run(name, tmp_path, prefix, torch):
    """They may use what the page's other examples have made, so those run again."""
    blocks = [block for block in pages.read(name) if not block.needs_card]
    pages.Reader(tmp_path, prefix, "emu").follow(blocks)


def test_the_commands_that_are_not_run_name_real_targets():
    assert NOT_RUN
    assert [name for name, command in NOT_RUN.items() if unknown_targets(command.bare)] == []
    assert unknown_targets("true && make all check-nothing ARGS='-k x'") == {"check-nothing"}


@pytest.mark.parametrize("name", [name for name in NOT_RUN if not NOT_RUN[name].run_elsewhere])
def test_an_exempt_command_is_reported(name):
    pytest.skip(f"this example {NOT_RUN[name].exemption}")


@pytest.mark.parametrize(
    "page",
    [
        "```sh\ntrue\nqrt no-such-command\n```\n",
        "```console\n$ echo 1\n2\n```\n",
        "```console\nfalse\n```\n",
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```pycon\n>>> 1 + 1\n3\n```\n",
        "```c\nint main(void) { return 1; }\n```\n",
        "```c\n// fragment.c\nreturn 0;\n```\n",
        "```bash\ntrue\n```\n",
        "```\nimport qrt\n```\n",
        "1. In a list:\n\n   ```sh\n   false\n   ```",
    ],
)
def test_a_wrong_example_fails(page, tmp_path, prefix):
    with pytest.raises(AssertionError):
        pages.Reader(tmp_path, prefix, "emu").follow(pages.blocks(page))
