"""The results, as a Markdown table or as JSON."""

import json
import os
import platform
from collections.abc import Iterator, Mapping

from bench.contest import Contest, Entry

_HEADINGS = ("Workload", "Database", "Onward", "Peer", "Peer's figure", "Ratio", "Target", "Jobs")


def as_table(contests: list[Contest], versions: Mapping[str, str]) -> str:
    rows = [_HEADINGS, *(row for contest in contests for row in _rows(contest))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    runs = max(len(entry.samples) for contest in contests for entry in contest.entries)
    machine = ", ".join(f"{name} {value}" for name, value in _machine(versions).items())
    return "\n".join([*lines, "", f"Median of {runs}. Ratio is Onward / peer. {machine}."])


def as_json(contests: list[Contest], versions: Mapping[str, str]) -> str:
    results = [
        {
            "workload": contest.workload.name,
            "database": contest.database,
            "side": entry.side.name,
            "runtime": entry.runtime,
            "handler": entry.handler,
            "jobs": entry.size,
            "unit": contest.workload.unit,
            "samples": entry.samples,
            "median": entry.median,
            "ratio": contest.ratio(entry),
            "target": contest.target(entry),
            "met": contest.meets_target(entry),
            "error": entry.error,
        }
        for contest in contests
        for entry in contest.entries
    ]
    return json.dumps({"machine": _machine(versions), "results": results}, indent=2)


def _rows(contest: Contest) -> Iterator[tuple[str, ...]]:
    ours, *peers = contest.entries
    start = (contest.workload.name, contest.database, _figure(contest, ours))
    if not peers:
        yield (*start, "", "", "", "", f"{ours.size:,}")
    for peer in peers:
        ratio = contest.ratio(peer)
        yield (
            *start,
            peer.side.name + (f" ({peer.handler})" if peer.handler != ours.handler else ""),
            _figure(contest, peer),
            f"{ratio:.2f}x" if ratio else "",
            _target(contest, peer),
            f"{ours.size:,}" + (f" (peer {peer.size:,})" if peer.size != ours.size else ""),
        )


def _figure(contest: Contest, entry: Entry) -> str:
    if entry.median is None:
        return "failed"
    return f"{entry.median:,.{0 if entry.median >= 100 else 2}f} {contest.workload.unit}"


def _target(contest: Contest, peer: Entry) -> str:
    if (target := contest.target(peer)) is None:
        return ""
    verdict = {True: " met", False: " MISSED", None: ""}[contest.meets_target(peer)]
    return f"{'<=' if contest.workload.lower_is_better else '>='} {target:g}x{verdict}"


def _machine(versions: Mapping[str, str]) -> dict[str, object]:
    system = f"{platform.system()} {platform.machine()}"
    return {
        "system": system,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **versions,
    }
