"""The HTML report: static pages that work offline."""

import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import joblib
import numpy as np
import xarray as xr

from chdask import progress
from chdask.errors import UsageError
from chdask.report import explain, images, palette
from chdask.variables import FLAGS, flag_names
from chdask.version import __version__

_TEMPLATES = Path(__file__).with_name("templates")
_MANIFEST = "chdask-report.json"
_DATES_PER_TASK = 16
_HOLES_SHOWN = 15
_DATES_FOR_WORKERS = 64


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "version": __version__,
        "area_text": explain.area_text,
        "place_text": explain.place_text,
    }
    return environment.get_template(name)


def _write(path: Path, text: str) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8", errors="replace")
    partial.replace(path)


def _date_pages(ds: xr.Dataset, links: Sequence[dict[str, Any]], folder: Path) -> list[str]:
    shown = ("euv", "br", "hole_mask", "hole_table", "hole_count", "hole_area", "br_offset")
    ds = ds[[*explain.VARIABLES, *shown]].compute()
    places = {name: n for n, name in enumerate(ds["model"].values)}
    for index, link in enumerate(links):
        date = ds.isel(time=index)
        found, mask = explain.explain(date), date["hole_mask"].values == 1
        observed, model, polarity = (
            date[n].values for n in ("observed_pair", "model_pair", "hole_polarity")
        )
        for member in found["members"]:
            n = places[member["model"]]
            member["image"] = images.match_image(observed[n], model[n], polarity)
        count, columns = int(date["hole_count"]), ds["property"].values
        page = _template("date.html").render(
            **found,
            **link,
            euv=images.euv_image(date["euv"].values, mask),
            field=images.field_image(date["br"].values, mask),
            field_limit=palette.FIELD_LIMIT,
            holes=[
                dict(zip(columns, row, strict=True))
                for row in date["hole_table"].values[: min(count, _HOLES_SHOWN)].tolist()
            ],
            hole_count=count,
            hole_area=float(date["hole_area"]),
            br_offset=float(date["br_offset"]),
            legend=list(palette.MATCH_CLASSES.items())[1:],
        )
        _write(folder / f"{link['name']}.html", page)
    return [link["name"] for link in links]


def _overview_plots(ds: xr.Dataset, out: Path) -> None:
    from matplotlib.figure import Figure

    from chdask.report import plots

    drawn = {"hole_area": plots.hole_area} | (
        {"p_good": plots.heat_map} if ds.sizes["model"] else {}
    )
    for name, draw in drawn.items():
        figure = Figure((9, 3.8), layout="constrained")
        draw(ds, ax=figure.subplots())
        figure.savefig(out / f"{name}.png", dpi=130)


def _index(ds: xr.Dataset, names: Sequence[str]) -> str:
    rank, good, p_good = (ds[name].values for name in ("rank", "good", "p_good"))
    numbers, flags, areas = (
        ds[n].values.tolist() for n in ("carrington_rotation", "flags", "hole_area")
    )
    members, days = ds["model"].values, np.datetime_as_string(ds["time"].values, "m")
    rotations: dict[int, dict[str, list[Any]]] = {n: {"dates": [], "members": []} for n in numbers}
    for n, name in enumerate(names):
        best = np.flatnonzero(rank[n] == 1)
        rotations[numbers[n]]["dates"].append(
            {"name": name, "time": days[n].replace("T", " "), "hole_area": areas[n]}
            | {
                "best": members[best[0]] if best.size else None,
                "p_good": p_good[n, best[0]] if best.size else None,
            }
            | {
                "good": int(np.nansum(good[n])),
                "ranked": int(np.isfinite(rank[n]).sum()),
                "flags": flag_names(flags[n]),
            }
        )
    for row in explain.summary(ds).to_dict("records"):
        rotations[row["carrington_rotation"]]["members"].append(row)
    return _template("index.html").render(
        rotations=rotations,
        first=days[0][:10],
        last=days[-1][:10],
        latest=names[-1],
        dates=len(names),
        members=len(members),
        flagged=sum(map(bool, flags)),
        flags=FLAGS,
    )


def _drawn_before(out: Path) -> dict[str, str]:
    if (out / _MANIFEST).exists():
        return dict(json.loads((out / _MANIFEST).read_text()))
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(
            f"{out} is not a chdask report, and was left as it is. Give a new or empty folder."
        )
    return {}


def write_report(
    ds: xr.Dataset, out: Path, workers: int | None = None, show_progress: bool = False
) -> int:
    """Write `index.html` and a page for each date that changed, and give the number of those.

    `ds` needs its provenance, which is how a change is seen.
    """
    if not ds.sizes["time"]:
        raise UsageError("There is no finished date to report. See `chdask status`.")
    drawn, folder = _drawn_before(out), out / "dates"
    out.mkdir(parents=True, exist_ok=True)
    _write(out / _MANIFEST, json.dumps(drawn))
    folder.mkdir(exist_ok=True)
    names = [
        text.replace(":", "") for text in np.datetime_as_string(ds["time"].values, "m").tolist()
    ]
    links = [
        {"name": name, "before": before, "after": after}
        for before, name, after in zip([None, *names], names, [*names[1:], None], strict=False)
    ]
    look = __version__ + "".join(path.read_text() for path in sorted(_TEMPLATES.glob("*.html")))
    wanted = {
        link["name"]: hashlib.sha256(f"{look}{link}{record}".encode()).hexdigest()[:16]
        for link, record in zip(links, ds["provenance"].values, strict=True)
    }
    stale = [
        n
        for n, name in enumerate(names)
        if drawn.get(name) != wanted[name] or not (folder / f"{name}.html").exists()
    ]
    size = max(1, _DATES_PER_TASK * 12 // max(ds.sizes["model"], 12))
    batches = [stale[start : start + size] for start in range(0, len(stale), size)]
    parallel = joblib.Parallel(
        workers or (-1 if len(stale) > _DATES_FOR_WORKERS else 1), return_as="generator"
    )
    pages = parallel(
        joblib.delayed(_date_pages)(ds.isel(time=b), [links[n] for n in b], folder) for b in batches
    )
    changed = bool(stale) or drawn.keys() != wanted.keys() or not (out / "index.html").exists()
    with progress.bar("Drawing", "date", len(stale), show_progress and bool(stale)) as bar:
        for finished in pages:
            bar.update(len(finished))
    if changed:
        _overview_plots(ds, out)
        _write(out / "style.css", (_TEMPLATES / "style.css").read_text())
        _write(out / "index.html", _index(ds, names))
    for path in folder.glob("*.html"):
        if path.stem in drawn and path.stem not in wanted:
            path.unlink()
    _write(out / _MANIFEST, json.dumps(wanted))
    return len(stale)
