"""Measures Talos beside other agents, against a scripted model. Linux only. See docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import processes
import report
from rows import ROWS, Bench
from user import Invalid


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="exit status: 0 if every target holds, else 1")
    add = parser.add_argument
    add("--talos", type=absolute, required=True, metavar="PATH", help="the talos program of a virtual environment")
    add("--peers", type=absolute, default=Path("/nonexistent"), metavar="DIR", help="what bench/install filled")
    add("--only", type=lambda text: text.split(","), default=list(ROWS), metavar="ROW,...", help=", ".join(ROWS))
    add("--rounds", type=int, default=3, metavar="N", help="3 by default")
    add("--json", type=absolute, metavar="FILE", help="save the lines and every sample")
    add("--write", action="store_true", help="put the table and the chart into docs/")
    options = parser.parse_args()
    if unknown := set(options.only) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}; the rows are {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.write and set(options.only) != set(ROWS):
        parser.error("--write needs every row, so that the page shows one run")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    options.python = options.talos.resolve().with_name("python")
    if not (options.talos.is_file() and options.python.is_file()):
        parser.error(f"{options.talos} is not a program in a virtual environment")
    for row in options.only:
        for peer in ROWS[row][1]:
            if not (options.peers / peer.program).is_file():
                parser.error(f"the row {row} needs {peer.name}: run bench/install DIR, and give --peers DIR")
    return options


def measure(bench: Bench, rows: list[str]) -> tuple[list[report.Line], dict[str, str]]:
    lines: list[report.Line] = []
    errors = {}
    for number, row in enumerate(rows, 1):
        print(f"[{number}/{len(rows)}] {row}", file=sys.stderr)
        bench.row, began = row, time.monotonic()
        try:
            lines.extend(ROWS[row][0](bench))
        except Invalid as error:
            errors[row] = str(error)
            lines.append(report.Line(f"The row `{row}` could not be measured", works=False))
            print(f"  failed: {error}", file=sys.stderr)
        finally:
            bench.dismiss()
        print(f"  took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return lines, errors


def main() -> int:
    options = parse()
    processes.isolate()
    load = os.getloadavg()[0]
    # /tmp may be in memory, and Codex does not want its home there.
    with tempfile.TemporaryDirectory(prefix="talos-bench-", dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        bench = Bench(options.talos, options.python, options.peers, Path(folder), options.rounds)
        lines, errors = measure(bench, [row for row in ROWS if row in options.only])
        os.chdir("/")
    for name, program in (("Python", options.python), ("Node", shutil.which("node")), ("git", shutil.which("git"))):
        if program:
            bench.versions[name] = subprocess.check_output([program, "--version"], text=True).split()[-1].lstrip("v")
    setting = [
        f"Measured on {time.strftime('%Y-%m-%d')} with `--rounds {options.rounds}`, from a load of {load:.1f}.",
        f"Hardware: {report.hardware()}.",
        f"Versions: {', '.join(f'{name} {version}' for name, version in bench.versions.items())}.",
        *sorted(bench.remarks),
    ]
    print(text := report.table(lines) + "\n\n" + "\n".join(f"- {fact}" for fact in setting))
    if options.json:
        results = [asdict(line) | {"ratio": line.ratio, "holds": line.holds} for line in lines]
        saved = {"lines": results, "errors": errors, "setting": setting, "samples": bench.samples}
        options.json.write_text(json.dumps(saved, indent=1) + "\n")
    if options.write and errors:
        print(f"The docs are unchanged, because these rows failed: {', '.join(errors)}", file=sys.stderr)
    elif options.write:
        report.write(lines, text)
    return int(any(line.holds is False for line in lines))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
