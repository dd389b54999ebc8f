"""`python -m benchmarks [NAME...]` runs each `bench_NAME.py`, or all, and prints its figures."""

import argparse
import importlib
import subprocess
import sys
from pathlib import Path


def main() -> int:
    names = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    chosen = parser.parse_args().names or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    if len(chosen) > 1:  # A process each, so that none inherits another's memory.
        return max(
            subprocess.call([sys.executable, "-m", "benchmarks", name]) != 0 for name in chosen
        )
    print(f"== {chosen[0]}", flush=True)
    all_met = True
    for figure in importlib.import_module(f"benchmarks.bench_{chosen[0]}").measure():
        print(figure, flush=True)
        all_met &= figure.met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
