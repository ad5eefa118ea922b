"""Turns measurements into figures, and figures into tables."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median

import numpy as np

from bench.measure import Measurements

# A set-up with a larger error, or with fewer outputs right, computed something else.
LARGEST_FLOAT32_ERROR = 1e-4
LEAST_AGREEMENT = 0.85


@dataclass(frozen=True)
class Figures:
    """One set-up's results. Times are medians, in seconds. None is a figure that does not apply."""

    engine: str
    setup: str
    precision: str
    seconds: float
    # The median over rounds of the faster float32 peer's time over this one's.
    speed: float | None
    # The relative L2 error against the reference, for tensors.
    error: float | None
    # The share of outputs that equal the reference's, for answers and tokens.
    agreement: float | None
    load: float | None
    load_and_run: float | None
    process: float
    peak_bytes: int
    share_of_peak: float | None
    rounds: list[float]

    @property
    def wrong(self) -> bool:
        if self.error is not None:
            return self.precision == "float32" and not self.error <= LARGEST_FLOAT32_ERROR
        return self.agreement is not None and self.agreement < LEAST_AGREEMENT


def median_or_none(values: Iterable[float]) -> float | None:
    values = list(values)
    return median(values) if values else None


def relative_error(one: Measurements) -> float:
    pairs = [
        (output[name], reference)
        for output, expected in zip(one.outputs, one.trial.expected, strict=True)
        for name, reference in expected.items()
    ]
    if any(value.shape != reference.shape for value, reference in pairs):
        return math.inf
    difference = math.hypot(*(np.linalg.norm(value - reference) for value, reference in pairs))
    return difference / math.hypot(*(np.linalg.norm(reference) for _, reference in pairs))


def agreement(one: Measurements) -> float:
    same = [a == b for a, b in zip(one.outputs, one.trial.expected, strict=True)]
    return sum(same) / len(same)


def figures(everyone: list[Measurements], peak: float | None) -> list[Figures]:
    """`peak` is the CPU's float32 operations per second."""
    peers = [
        one for one in everyone if one.contender[0] != "tercel" and one.contender[1] == "float32"
    ]
    fastest = min(peers, key=lambda one: (-len(one.seconds), median(one.seconds)), default=None)
    peer_seconds = fastest.seconds if fastest else []

    def of(one: Measurements) -> Figures:
        job, seconds = one.trial.job, median(one.seconds)
        return Figures(
            engine=job.setup.engine,
            setup=job.setup.name,
            precision=job.setup.precision,
            seconds=seconds,
            speed=median_or_none(a / b for a, b in zip(peer_seconds, one.seconds, strict=False)),
            error=relative_error(one) if job.task == "tensors" else None,
            agreement=None if job.task == "tensors" else agreement(one),
            load=median_or_none(start.load for start in one.starts),
            load_and_run=median_or_none(start.load_and_run for start in one.starts),
            process=median(one.process_seconds),
            peak_bytes=one.peak_bytes,
            share_of_peak=one.trial.operations / seconds / peak if peak else None,
            rounds=one.seconds,
        )

    return list(map(of, everyone))


def cell(value: float | None, form: str, scale: float = 1) -> str:
    return "" if value is None else form.format(value * scale)


COLUMNS: dict[str, Callable[[Figures], str]] = {
    "engine": lambda row: row.engine,
    "set-up": lambda row: row.setup,
    "ms": lambda row: cell(row.seconds, "{:.2f}" if row.seconds < 0.01 else "{:.1f}", 1e3),
    "speed": lambda row: cell(row.speed, "{:.2f}x"),
    "error": lambda row: cell(row.error, "{:.1e}") + cell(row.agreement, "{:.1%} same"),
    "of peak": lambda row: cell(row.share_of_peak, "{:.0%}"),
    "load ms": lambda row: cell(row.load, "{:.1f}", 1e3),
    "+ first run": lambda row: cell(row.load_and_run, "{:.0f}", 1e3),
    "process ms": lambda row: cell(row.process, "{:.0f}", 1e3),
    "peak MB": lambda row: cell(row.peak_bytes, "{:.0f}", 1e-6),
    "rounds": lambda row: str(len(row.rounds)),
}


def markdown(columns: dict[str, list[str]], labels: int) -> str:
    """A table whose columns also line up in a terminal. The first `labels` of them are words."""
    aligned = []
    for index, (title, column) in enumerate(columns.items()):
        cells = [title, *column]
        width = max(map(len, cells))
        align, rule = (str.ljust, "-") if index < labels else (str.rjust, ":")
        cells.insert(1, rule.rjust(width, "-"))
        aligned.append([align(text, width) for text in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*aligned, strict=True))


def table(rows: list[Figures]) -> str:
    return markdown({title: list(map(cell_of, rows)) for title, cell_of in COLUMNS.items()}, 2)


def float32_peers(rows: list[Figures]) -> list[Figures]:
    return [row for row in rows if row.engine != "tercel" and row.precision == "float32"]


def load_ratio(row: Figures, peers: list[Figures]) -> float | None:
    """Over the shortest time in which any of `peers` loaded."""
    best = min((peer.load for peer in peers if peer.load), default=None)
    return row.load / best if row.load and best else None


def summary(results: dict[str, list[Figures]]) -> str:
    """A row for each of Tercel's set-ups in each case."""
    columns: dict[str, list[str]] = {}
    for name, rows in results.items():
        peers = float32_peers(rows)
        fastest = min(peers, key=lambda peer: (-len(peer.rounds), peer.seconds), default=None)
        uncached = [peer for peer in peers if "cached" not in peer.setup]
        for row in (row for row in rows if row.engine == "tercel"):
            cells = {
                "case": name if row.setup == "default" else f"{name} ({row.setup})",
                "faster peer": fastest.engine if fastest else "",
                "its ms": COLUMNS["ms"](fastest) if fastest else "",
                **{title: COLUMNS[title](row) for title in ("ms", "speed", "error", "load ms")},
                "load over best peer's": cell(load_ratio(row, peers), "{:.2f}"),
                "if uncached": cell(load_ratio(row, uncached), "{:.2f}"),
            }
            for title, text in cells.items():
                columns.setdefault(title, []).append(text)
    return markdown(columns, 2)


def against_best_peer(rows: list[Figures]) -> list[str]:
    """Tercel's figures over the best that any float32 peer reached in any set-up."""
    peers = float32_peers(rows)
    lines = []
    for row in rows:
        if peers and row.engine == "tercel":
            start = min(peer.load_and_run or math.inf for peer in peers)
            memory = min(peer.peak_bytes for peer in peers)
            lines.append(
                f"Tercel ({row.setup}) against the best peer set-up for each figure: "
                f"{row.speed:.2f}x the speed, "
                f"{(row.load_and_run or row.process) / start:.2f}x the time to a first result, "
                f"{row.peak_bytes / memory:.2f}x the memory."
            )
    return lines
