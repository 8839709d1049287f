# SPDX-License-Identifier: MIT
"""Results as lines of a Markdown table, and as a chart."""

from pathlib import Path
from typing import Any

Result = dict[str, Any]

SPEED_COLUMNS = ("Threads", "Ours, ms", "Peer, ms", "Peer", "Ratio", "Share of limit")
SCALING_COLUMNS = ("Odd sizes", "Ten times", "Scratch, MiB", "At ten times", "One core busy")


def title(result: Result) -> str:
    return f"{result['area']}: {result['name']}"


def _line(name: str, cells: tuple[str, ...], columns: tuple[str, ...]) -> str:
    widths = [14 if column == "Peer" else max(len(column), 6) for column in columns]
    padded = (cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    return f"| {name:<52} | {' | '.join(padded)} |"


def heading(scaling: bool) -> str:
    columns = SCALING_COLUMNS if scaling else SPEED_COLUMNS
    return f"{_line('Workload', columns, columns)}\n|---|{'--:|' * len(columns)}"


def line(result: Result) -> str:
    def cell(key: str, form: str, scale: float = 1) -> str:
        return format(result[key] * scale, form) if result.get(key) is not None else ""

    if "error" in result:
        return f"| {title(result):<52} | FAILED: {result['error'][:200]} |"
    if "busy" in result:
        scratch = [cell(key, ".1f", 2**-20) for key in ("scratch", "tenfold_scratch")]
        times = [cell("odd", ".2f"), cell("tenfold", ".2f"), *scratch, cell("busy", ".2f")]
        return _line(title(result), tuple(times), SCALING_COLUMNS)
    cells = (
        cell("threads", ".0f"),
        cell("seconds", ".3g", 1e3),
        f"{result['peer_seconds'][result['peer']] * 1e3:.3g}",
        result["peer"],
        cell("ratio", ".2f"),
        f"{result['share']:.0%} {'FMA' if result['flops'] else 'memory'}" * bool(result["share"]),
    )
    return _line(title(result), cells, SPEED_COLUMNS)


def draw(results: list[Result], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    results = [result for result in results if "ratio" in result]
    names = list(dict.fromkeys(map(title, results)))
    figure = Figure(figsize=(9, 1 + 0.26 * len(names)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="the peer's time over ours; above 1 we win")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", linewidth=0.3)
    axes.axvline(1, color="grey", linewidth=0.8)

    for threads in dict.fromkeys(result["threads"] for result in results):
        label = f"{threads} thread{'s' * (threads > 1)}"
        points = [result for result in results if result["threads"] == threads]
        rows = [names.index(title(point)) for point in points]
        axes.scatter([point["ratio"] for point in points], rows, label=label, alpha=0.8)
    figure.legend(loc="outside upper right", ncols=3)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "qrt"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
