"""Benchmarks. Each prints ratios between things timed in the same run, on one core."""

import argparse
import json

import loading
import step

BENCHMARKS = {"step": step.measure, "loading": loading.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    figures = {}
    for name in options.only or BENCHMARKS:
        figures |= BENCHMARKS[name]()
    if options.json:
        print(json.dumps(figures, indent=1))
        return
    for name, value in figures.items():
        print(f"{name:<32}{value:>10}")


if __name__ == "__main__":
    main()
