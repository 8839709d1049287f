# SPDX-License-Identifier: MIT
"""Where a converted model's work is done."""

from collections.abc import Mapping
from typing import Any

from qrt.torch._site import DEVICE, Site


class Report:
    """Where a model's layers run in eval mode, by their names in `named_modules()`.

    The counts cover all runs since `convert`. It prints as a list of what the host multiplied.
    """

    def __init__(
        self, device: tuple[str, ...], host: dict[str, str], sites: Mapping[str, Site] | None = None
    ) -> None:
        self._device, self._host, self._sites = device, host, sites or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return (Report, (self._device, self._host, self._sites))

    def __setstate__(self, state: dict[str, Any]) -> None:  # as version 0.1.0 pickled it
        self._device, self._host, self._sites = state["device"], state["host"], {}

    @property
    def device(self) -> tuple[str, ...]:
        """The layers of the kinds that the device has, and any others that have used it so far."""
        used = (name for name, site in self._sites.items() if site.multiply_adds[DEVICE])
        return tuple(dict.fromkeys((*self._device, *used)))

    @property
    def host(self) -> dict[str, str]:
        """The other layers, each with a reason that begins with its class."""
        device = set(self.device)
        return {name: reason for name, reason in self._host.items() if name not in device}

    @property
    def multiply_adds(self) -> int:
        return sum(site.multiply_adds.total() for site in self._sites.values())

    @property
    def device_multiply_adds(self) -> int:
        return sum(site.multiply_adds[DEVICE] for site in self._sites.values())

    @property
    def device_share(self) -> float:
        """The share of the multiply-adds that the device did, from 0 to 1; 0 if there are none."""
        return self.device_multiply_adds / max(self.multiply_adds, 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and (self.device, self.host) == (other.device, other.host)

    def __repr__(self) -> str:
        return f"Report(device={self.device!r}, host={self.host!r})"

    def __str__(self) -> str:
        total = self.multiply_adds
        if not total:
            return f"{len(self.device)} layers will use the device; nothing has been multiplied yet"
        left = [
            (count, name or "(model)", reason)
            for name, site in self._sites.items()
            for reason, count in site.multiply_adds.items()
            if count and reason != DEVICE
        ]
        lines = [f"{self.device_share:.1%} of {total} multiply-adds on the device"]
        lines += (
            f"  {count / total:5.1%} on the host in {name}: {reason}"
            for count, name, reason in sorted(left, key=lambda row: -row[0])
        )
        return "\n".join(lines)
