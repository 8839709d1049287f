# SPDX-License-Identifier: MIT
# The extension is private; the modules that call it carry the types.
from typing import Any

def __getattr__(name: str) -> Any: ...
