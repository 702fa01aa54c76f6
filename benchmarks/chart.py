"""Draws the results of `make bench` as an SVG. Its colours are mid-tones, which suit light and dark pages."""

import argparse
import json
from pathlib import Path

from benchmarks.suite import number

PANELS = {"runs/s": "Runs a second (more is better)", "median ms": "One caller's median ms (less is better)"}
ENGINES = {"Headrace": "#2f81f7", "Restate": "#9aa3ad", "DBOS": "#9aa3ad"}
INK = "#747c86"
PANEL, LABEL, BAR, ROW = 380, 80, 230, 32


def panel(title, figures):
    most = max(max(figure["samples"]) for figure in figures.values())
    yield f'<text y="18" font-weight="600">{title}</text>'
    for row, (engine, figure) in enumerate(figures.items()):
        y = 46 + row * ROW
        low, middle, high = (
            round(LABEL + value / most * BAR, 1)
            for value in (min(figure["samples"]), figure["value"], max(figure["samples"]))
        )
        yield f'<text y="{y + 5}">{engine}</text>'
        yield f'<path d="M{LABEL} {y}H{middle}" stroke="{ENGINES[engine]}" stroke-width="22"/>'
        yield f'<path d="M{low} {y - 5}v10m0-5H{high}m0-5v10" stroke="#59616b" stroke-width="1.5" fill="none"/>'
        yield f'<text x="{high + 8}" y="{y + 5}" font-weight="600">{number(figure["value"])}</text>'


def draw(result):
    figures = result["figures"]
    engines = [engine for engine in ENGINES if f"{engine} runs/s" in figures]
    rounds = min(len(figures[f"{engine} runs/s"]["samples"]) for engine in engines)
    caption = f"Median of {rounds} alternating rounds; whiskers run from least to most."
    if result["scale"] != 1:
        caption += f" Taken at scale {result['scale']:g}."
    width, height = PANEL * len(PANELS), 60 + ROW * len(engines)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="14" fill="{INK}">',
        f"<title>The reference workload on {', '.join(engines)}</title>",
    ]
    for place, (name, title) in enumerate(PANELS.items()):
        bars = panel(title, {engine: figures[f"{engine} {name}"] for engine in engines})
        lines += [f'<g transform="translate({place * PANEL + 4})">', *bars, "</g>"]
    return "\n".join([*lines, f'<text x="4" y="{height - 8}" font-size="12">{caption}</text>', "</svg>", ""])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, default=Path(".bench/headline.json"))
    parser.add_argument("--svg", type=Path, default=Path("docs/performance.svg"))
    options = parser.parse_args()
    result = json.loads(options.json.read_text()).get("rounds") if options.json.exists() else None
    if not result or result["error"]:
        parser.error(f"{options.json} has no finished rounds; run `make bench` first")
    options.svg.write_text(draw(result))
