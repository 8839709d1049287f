# SPDX-License-Identifier: MIT
"""What qrt keeps for each layer of a converted model."""

import collections
import secrets
import weakref
from typing import Any

from qrt.torch._analog import Amendment, Training
from qrt.torch._device import Weights

#: Stands among the reasons in `Site.multiply_adds` for the work that the device did.
DEVICE = ""

_sites: weakref.WeakValueDictionary[str, "Site"] = weakref.WeakValueDictionary()
_strays: dict[str, "Site"] = {}


class Site:
    """A layer's settings, uploaded weights and counts. A copy or a pickle has only the settings."""

    analog = Amendment()

    def __init__(self, device_id: int = 0, reason: str = DEVICE, rounds: bool = True) -> None:
        self.device_id = device_id
        #: Why all of the layer's products stay on the host, if they do.
        self.reason = reason
        #: Whether results are rounded to bfloat16.
        self.rounds = rounds
        self.training = Training()
        self._start()

    def _start(self) -> None:
        self.weights = Weights(self.device_id)
        self.multiply_adds: collections.Counter[str] = collections.Counter()
        #: An op cannot take an object, so it takes this. No other process has the same one.
        self.key = f"{self.device_id}:{self.rounds:d}:{secrets.token_hex(8)}"
        _sites[self.key] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()


def find(key: str) -> Site:
    """The site with this key. An exported program that outlives its model gets a new one."""
    if site := _sites.get(key):
        return site
    settings = key.rpartition(":")[0]
    if settings not in _strays:
        device_id, rounds = map(int, settings.split(":"))
        _strays[settings] = Site(device_id, rounds=bool(rounds))
    return _strays[settings]
