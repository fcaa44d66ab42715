"""Run the examples that ship with OpenBUGS from their own files, and compare them with their published tables.

OpenBUGS's pages hold their tables as pictures. The repository MultiBUGS/MultiBUGS-txt has the same pages as text,
but has changed some priors. Where its table is missing or disagrees, the pictures are read by `tesseract`.
"""

from __future__ import annotations

import argparse
import html
import io
import json
import re
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import fullcond as fc

# Examples whose files or pages do not share their name.
FURTHER_DATA = {"Jama": ["Jamadata1.txt", "Jamadata2.txt", "RCdata.txt"], "StVeit": ["StVeitdata.txt", "RCdata.txt"]}
PAGES = {"Aligators": "Alligators", "HepatitisME": "Hepatitis", "Stagnantc": "Stagnant", "Surgicalrand": "Surgical"}

Table = dict[str, dict[str, float]]


def tables(page: str) -> Iterator[Table]:
    """Each table of a page, as {node: {column: value}}."""
    for block in re.split(r"(?m)^(?=\s*(?:node\s+)?mean\s+(?:median\s+)?(?:mode\s+)?sd\b)", page)[1:]:
        if block.strip():
            header, *lines = re.sub(r"MC\serror", "MC_error", block).strip().splitlines()
            columns = re.sub(r"([\d.]+)%", r"val\1pc", header).removeprefix("node").split()
            rows = (re.fullmatch(r"\s*([A-Za-z][\w.]*(?:\[[\d, ]+\])?)((?:\s+-?\d[-+.\dE]*){6,})\s*", s) for s in lines)
            yield {
                row[1].replace(" ", ""): dict(zip(columns, map(float, row[2].split()), strict=False))
                for row in rows
                if row
            }


def pictured(folder: Path, name: str) -> Iterator[Table]:
    """The tables on an example's own page and in its pictures, without any row that was plainly misread."""
    name += "_Ex" if (folder / f"{name}_Ex.html").exists() else ""
    for page in folder.glob(f"{name}.html"):
        lines = page.read_text("latin-1").replace("<br>", "\n")
        yield from tables(html.unescape(re.sub(r"<[^>]*>", "", lines)))
    for picture in sorted(folder.glob(f"{name.lower()}[0-9]*.bmp")):
        image, enlarged = Image.open(picture).convert("L"), io.BytesIO()
        if image.width > 500:
            image.resize((3 * image.width, 3 * image.height)).save(enlarged, "PNG")
            read = subprocess.run(
                ["tesseract", "-", "-", "--psm", "6"], input=enlarged.getvalue(), capture_output=True, check=True
            )
            text = re.sub(r"[oO]+(?=\.\d)", "0", read.stdout.decode()).replace(". ", ".")
            for table in tables(text):
                yield {node: row for node, row in table.items() if row["val2.5pc"] <= row["mean"] <= row["val97.5pc"]}


def distances(fit: fc.Fit, table: Table) -> dict[str, float]:  # type: ignore[type-arg]
    """How far each node is from the table; 1 is the limit.

    A mean may be out by a tenth of an sd, four Monte Carlo errors and the table's rounding. The width of the 95%
    interval, which unlike an sd exists under heavy tails, may be out by a quarter.
    """
    found = {}
    for node, row in table.items():
        try:
            draws = fit[node]
        except fc.FullcondError:
            continue
        rounding = 1e-3 * abs(row["mean"]) + 1e-9
        found[node] = abs(draws.mean() - row["mean"]) / (0.1 * row["sd"] + 4 * row["MC_error"] + rounding)
        if (draws % 1).any() and "val2.5pc" in row:
            width, theirs = np.ptp(np.quantile(draws, [0.025, 0.975])), row["val97.5pc"] - row["val2.5pc"]
            found[node] = max(found[node], abs(width - theirs) / (0.25 * theirs + 8 * row["MC_error"] + rounding))
    return found


def run(model: Path, pages: Path) -> dict[str, object]:
    name = model.name.removesuffix("model.txt")
    files = [model.with_name(each) for each in FURTHER_DATA.get(name, [f"{name}data.txt"])]
    try:
        built = fc.Model.from_bugs(model, [file for file in files if file.exists()])
    except fc.FullcondError as error:
        return {"reason": str(error).splitlines()[0]}
    print(json.dumps({"read": True, "reason": "out of CPU time"}), flush=True)
    with warnings.catch_warnings(action="ignore"):
        fit = built.sample(seed=1, cores=1)
    result = {"read": True, "converged": fit.converged, "seconds": round(time.process_time(), 1)}
    result["reason"] = "" if fit.converged else " ".join(str(finding)[:300] for finding in fit.warnings)
    wanted = {f"{PAGES.get(name, name)}{ending}.odc.cp" for ending in ("", "_Ex")}
    folder = pages / model.parent.relative_to(next(up for up in model.parents if up.name == "doc"))
    printed = [
        table
        for page in sorted(folder.iterdir())
        if page.name in wanted
        for table in tables(page.read_text(errors="replace"))
    ]
    compared = [found for table in printed if (found := distances(fit, table))]
    if fit.converged and not any(max(found.values()) <= 1 for found in compared):
        compared += [found for table in pictured(model.parent, name) if (found := distances(fit, table))]
        result["pictures"] = True
    if not compared:
        return result | {"reason": f"no table {result['reason']}"}
    best = min(compared, key=lambda found: max(found.values()))  # a page has a table for each variant of its model
    worst = max(best, key=best.__getitem__)
    return result | {"agrees": bool(best[worst] <= 1), "nodes": len(best), "worst": f"{worst} {best[worst]:.2f}"}


def main() -> int:
    asking = argparse.ArgumentParser(description=__doc__)
    asking.add_argument("examples", type=Path, help="a checkout of OpenBUGS, which holds doc/Examples")
    asking.add_argument("pages", type=Path, help="a checkout of MultiBUGS-txt")
    asking.add_argument("names", nargs="*", help="run just these, even if they have been run before")
    asking.add_argument("--results", type=Path, default=Path("openbugs-results"), help="where results are kept")
    asking.add_argument("--limit", type=int, default=120, help="CPU seconds for each example")
    asking.add_argument("--one", type=Path, help=argparse.SUPPRESS)
    arguments = asking.parse_intermixed_args()
    if arguments.one:
        resource.setrlimit(resource.RLIMIT_CPU, (arguments.limit, arguments.limit))
        print(json.dumps(run(arguments.one, arguments.pages)))
        return 0
    arguments.results.mkdir(exist_ok=True)
    results = []
    for model in sorted((arguments.examples / "doc").rglob("*model.txt")):
        name = model.name.removesuffix("model.txt")
        kept = arguments.results / f"{name}.json"
        if name in arguments.names or not (arguments.names or kept.exists()):
            command = [sys.executable, __file__, arguments.examples, arguments.pages, f"--limit={arguments.limit}"]
            done = subprocess.run([*command, "--one", model], capture_output=True, text=True, check=False)
            failure = json.dumps({"reason": done.stderr[-300:]})
            kept.write_text(failure if done.returncode > 0 else (done.stdout.splitlines() or [failure])[-1])
        if kept.exists():
            results.append(json.loads(kept.read_text()))
            print(f"{name:22}{results[-1]}", flush=True)
    read, converged = (sum(bool(each.get(key)) for each in results) for key in ("read", "converged"))
    agreeing = sum(bool(each.get("converged") and each.get("agrees")) for each in results)
    print(f"Of {len(results)}: {read} read, {converged} converged, {agreeing} of those agree with their tables.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
