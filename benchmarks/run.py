"""Benchmarks. A ratio is between things timed in the same run. Keep the machine otherwise idle."""

import argparse
import json
import sys
from importlib import import_module

# Imported only when run, so that none weighs on another.
BENCHMARKS = {
    "step": "step.measure",
    "overhead": "runner.overhead",
    "commands": "commands.measure",
    "fidelity": "fidelity.measure",
    "decision": "decision.measure",
    "slots": "slots.measure",
    "first-run": "first_run.measure",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    figures = {}
    for name in options.only or BENCHMARKS:
        print(f"Running {name}", file=sys.stderr)
        module, function = BENCHMARKS[name].split(".")
        figures |= getattr(import_module(module), function)()
    if options.json:
        print(json.dumps(figures, indent=1))
        return
    for name, value in figures.items():
        print(f"{name:<36}{value!s:>16}")


if __name__ == "__main__":
    main()
