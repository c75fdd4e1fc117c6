"""Time Onward and its peers turn about. Progress goes to standard error."""

import argparse
import signal
import sys

from bench import report
from bench.contest import choose, names
from bench.databases import Databases


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="trials of each side (default: 5)")
    parser.add_argument(
        "-n",
        "--scale",
        type=float,
        nargs="+",
        default=[1],
        help="multiply every number of jobs by each of these, e.g. by 0.1",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help=f"workloads, databases or peers: {', '.join(names())}",
    )
    parser.add_argument("--json", action="store_true", help="print every sample, as JSON")
    options = parser.parse_args()

    only = {name for names_given in options.only for name in names_given.split(",")}
    if unknown := only - set(names()):
        parser.error(f"--only got {', '.join(sorted(unknown))}; it takes: {', '.join(names())}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not all(0 < scale <= 50 for scale in options.scale):
        parser.error("-n is a factor above 0 and up to 50, not a number of jobs")
    if not (contests := [it for scale in options.scale for it in choose(only, scale)]):
        parser.error("none of those peers runs on that database")

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, and so end the children
    with Databases() as databases:
        for contest in contests:
            contest.run(databases, options.runs)
    print((report.as_json if options.json else report.as_table)(contests, databases.versions))
    return int(any(entry.error for contest in contests for entry in contest.entries))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
