"""Runs each soak in a folder of its own. The exit status is 1 if any fails."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.soak import stores, upstream
from benchmarks.soak.audit import Fault, time_limit

_PARTS = {  # how many times by default, and of what
    "kills": (200, "writers to kill, two at a time"),
    "disk": (5, "rounds on a disk that fills"),
    "redis": (10, "crashes of Redis"),
    "postgres": (10, "crashes of Postgres"),
    "upstream": (10, "rounds of an upstream's every way to stall or drop"),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.soak", description="Check that no message is lost."
    )
    for name, (default, what) in _PARTS.items():
        parser.add_argument(
            f"--{name}",
            type=_count,
            default=default,
            metavar="N",
            help=f"{what} ({default})",
        )
    parser.add_argument(
        "--only",
        action="append",
        choices=list(_PARTS),
        help="run this part; may be repeated",
    )
    parser.add_argument(
        "--no-mount",
        action="store_true",
        help="limit the size of files instead of mounting a tmpfs",
    )
    parser.add_argument(
        "--seconds",
        type=_count,
        default=600,
        metavar="N",
        help="the most that a part may take (600)",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        help="chooses the moments, as far as the scheduler lets it",
    )
    return parser.parse_args()


def main() -> int:
    args = _parse_arguments()
    # With this, servers are stopped and the tmpfs is unmounted on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    soaks = {
        "kills": stores.kills,
        "disk": partial(stores.full_disk, mount=not args.no_mount),
        "redis": stores.redis_crashes,
        "postgres": stores.postgres_crashes,
        "upstream": upstream.stalls_and_drops,
    }
    failed = False
    for name in args.only or _PARTS:
        begun = time.monotonic()
        count = getattr(args, name)
        with (
            tempfile.TemporaryDirectory(prefix="context-mode-soak-") as folder,
            time_limit(args.seconds),
        ):
            try:
                report = soaks[name](Path(folder), count, Random(args.seed))
                verdict = f"ok: {report}"
            except Exception as error:  # the other parts still run
                failed = True
                verdict = f"FAILED: {error}"
                if not isinstance(error, Fault):
                    traceback.print_exc()
        print(f"{name:<9}{time.monotonic() - begun:5.0f} s  {verdict}", flush=True)
    if failed:
        print("The soak failed.")
        return 1
    print("No acknowledged message was lost or doubled.")
    return 0


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 1_000_000):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a whole number from 1 to 1,000,000"
        )
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
