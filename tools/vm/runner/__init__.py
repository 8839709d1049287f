# SPDX-License-Identifier: MIT
"""The parts of tools/vm/run. docs/simulator.md is its manual."""


class RunError(Exception):
    """The run failed for a reason other than the command's own exit status."""
