"""Measures the release build, or the binary at DRIFTLESS_BINARY, against emulated AWS on loopback."""

import argparse
import importlib
import pkgutil
import signal
import sys
import time
import traceback
from types import ModuleType

import cases
import report
from rig import Rig


def run_case(name: str, case: ModuleType, small: bool, write: bool) -> None:
    print(f"\n## {name}\n\n{report.table(case.COLUMNS, [])}", flush=True)
    began, rows = time.monotonic(), []
    with Rig(small) as rig:
        for row in case.run(rig):
            print(report.line(row), flush=True)
            rows.append(row)
    print(f"\n{name} took {time.monotonic() - began:.0f} s", flush=True)
    if write:
        report.publish(name, report.table(case.COLUMNS, rows), rig.charts)


def main() -> int:
    known = {it.name: importlib.import_module(f"cases.{it.name}") for it in pkgutil.iter_modules(cases.__path__)}
    listing = "\n".join(f"  {name:12}{(case.__doc__ or '').splitlines()[0]}" for name, case in known.items())
    parser = argparse.ArgumentParser(
        prog="e2e/bench/run",
        description=__doc__,
        epilog=f"cases:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="+", choices=known, metavar="CASE")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--small", action="store_true", help="try the cases out on small fleets")
    mode.add_argument("--write", action="store_true", help="put the results in docs/performance.md")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    failed = False
    for name in args.cases:
        try:
            run_case(name, known[name], args.small, args.write)
        except Exception:  # noqa: BLE001 - one case that fails must not cost the others
            traceback.print_exc()
            failed = True
    return int(failed)


sys.exit(main())
