"""The tables in docs/ that come from the code. `python -m tests.reference` rewrites them."""

import inspect
import re

import typer

import chdask
from chdask.cli import app
from chdask.stages import GRAPH
from chdask.variables import HOLE_PROPERTIES, HOLE_QUALITIES, VARIABLES
from tests.helpers import ROOT


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def listed(names):
    return ", ".join([*names[:5], f"and {len(names) - 5} more"] if len(names) > 6 else names)


def commands():
    parts = []
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each.metavar for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each.param_type_name == "option"]
        rows = [
            (
                f"`{' '.join([', '.join(o.opts + o.secondary_opts), o.metavar or '']).strip()}`",
                o.help or "",
            )
            for o in options
        ]
        title = " ".join(["chdask", name, *arguments])
        shown = "\n" + table(["option", "meaning"], rows) if rows else ""
        parts.append(f"### `{title}`\n\n{command.help}\n{shown}")
    return "\n".join(parts)


def functions():
    names = [
        "open",
        "open_catalogue",
        "run",
        "status",
        "forget",
        "read",
        "combine",
        "segment",
        "match",
        "classify",
        "extrapolate",
        "propagate",
        "verify",
        "describe",
        "compare",
        "to_map",
        "apply",
    ]
    found = {name: getattr(chdask, name) for name in names} | {
        "matching.match_maps": chdask.matching.match_maps
    }
    found |= {f"plot.{name}": getattr(chdask.plot, name) for name in chdask.plot.__all__}
    rows = []
    for name, function in found.items():
        signature = inspect.signature(function)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        rows.append((f"`chdask.{name}{inspect.Signature(bare)}`", function.__doc__.splitlines()[0]))
    return table(["function", "what it does"], rows)


TABLES = {
    "variables": lambda: table(
        ["variable", "dimensions", "unit", "meaning"],
        [(f"`{v.name}`", ", ".join(v.dims), v.units, v.description) for v in VARIABLES.values()],
    ),
    "catalogue": lambda: table(
        ["column", "meaning"],
        [(f"`{k}`", v) for k, v in (HOLE_PROPERTIES | HOLE_QUALITIES).items()],
    ),
    "stages": lambda: table(
        ["stage", "of", "inputs", "reads", "settings and weights", "makes"],
        [
            (
                f"`{s.name}`",
                s.scope.value,
                *map(listed, ([u.role for u in s.inputs], s.reads, s.settings + s.weights, s.made)),
            )
            for s in GRAPH
        ],
    ),
    "commands": commands,
    "functions": functions,
}


def refreshed(text):
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda m: f"<!-- {m[1]} -->\n{TABLES[m[1]]()}<!-- end -->",
        text,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for page in ROOT.glob("docs/*.md"):
        page.write_text(refreshed(page.read_text()))
