"""Printing an evaluation."""

from collections.abc import Mapping
from typing import Any

from chdask.cli.common import print_table

Results = Mapping[str, Any]
_PROTOCOLS = {
    "held_out_dates": "held-out dates (headline)",
    "held_out_rotation": "held-out rotation",
    "paper_split": "paper's split by map",
}


def _segmentation(rows: Results) -> None:
    def spread(values: list[float], digits: int = 3) -> str:
        return " ".join(f"{value:.{digits}f}" for value in values)

    print("Table III: minimum, quartiles and maximum of d on the test dates; other scores: medians")
    print_table(
        ["method", "d by pixel", "published", "d by area", "IoU", "area ratio"],
        [
            (
                row["title"],
                spread(row["d_pixel_quartiles"]),
                spread(row.get("published_d_pixel_quartiles", []), 2),
                spread(row["d_area_quartiles"]),
                f"{row['iou']:.3f}",
                f"{row['area_ratio']:.3f}",
            )
            for row in rows.values()
        ],
    )
    ratios = rows["default"]["hole_area_ratio"], rows["default"]["catalogue_area_ratio"]
    print("Over the labels' area: hole_area {:.3f}, the catalogue's sum {:.3f}".format(*ratios))
    print("\nd by pixel on each date")
    names = [
        name
        for name in ("default", "paper", "henney_harvey", "fcn", "segnet", "unet")
        if name in rows
    ]
    dates = zip(*(rows[name]["dates"] for name in names), strict=True)
    print_table(
        ["date", *names], [(d[0]["date"], *(f"{each['d_pixel']:.3f}" for each in d)) for d in dates]
    )


def _confusion(table: Results) -> str:
    return " / ".join(" ".join(map(str, row)) for row in table["confusion"])


def _share(table: Results, key: str) -> str:
    return f"{table[key]:.1%}" if key in table else ""


def _matching(tables: Results) -> None:
    print(
        "\nTable IV: holes. Counts are the experts' new / missing / matched, each by the method's"
    )
    print_table(
        ["gate", "accuracy", "experts' partner", "pair precision", "counts"],
        [
            (
                n,
                *(_share(t, k) for k in ("accuracy", "partner_share", "pair_precision")),
                _confusion(t),
            )
            for n, t in tables.items()
        ],
    )


def _with_interval(scores: Results, key: str, form: str) -> str:
    interval = scores[f"{key}_interval"]
    return (
        f"{scores[key]:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"
        if interval
        else "undefined"
    )


def _classification(results: Results) -> None:
    print("\nClassification, with 95% bootstrap intervals")
    rows = []
    for key, title in _PROTOCOLS.items():
        if protocol := results.get(key):
            for name, scores in {"default forest": protocol, **protocol["baselines"]}.items():
                cells = (
                    _with_interval(scores, "accuracy", ".1%"),
                    _with_interval(scores, "auc", ".2f"),
                )
                rows.append(
                    (
                        title * (scores is protocol),
                        name.replace("_", " "),
                        *cells,
                        f"{scores['brier']:.3f}",
                    )
                )
    print_table(["protocol", "classifier", "accuracy", "AUC", "Brier"], rows)
    if mixed := results["held_out_dates"]["mixed_dates"]:
        print("\nHeld-out order, best first, on dates with both good (G) and bad (b) maps")
        print_table(
            ["date", "order", "pairs in the right order"],
            [(d["date"], d["order"], f"{d['pairs_right']:.0%}") for d in mixed],
        )
    if tables := results.get("table_v"):
        print("\nTable V: the paper's forest. Counts: the experts' bad / good, by the forest's")
        print_table(
            ["masks", "accuracy", "mean over seeds", "counts"],
            [
                (n, _share(t, "accuracy"), _share(t, "accuracy_over_seeds"), _confusion(t))
                for n, t in tables.items()
            ],
        )
        table = tables.get("paper", tables["default"])
        print(
            "Importances:",
            ", ".join(f"{name} {value:.2f}" for name, value in table["importances"].items()),
        )
        curve = zip(
            table["out_of_bag"]["trees"], table["out_of_bag"]["error_by_depth"]["11"], strict=True
        )
        print(
            "Out-of-bag error at depth 11:",
            ", ".join(f"{trees} trees {error:.3f}" for trees, error in curve),
        )


def print_evaluation(results: Results) -> None:
    """Print each table that `results` has."""
    for key, show in (
        ("segmentation", _segmentation),
        ("matching", _matching),
        ("classification", _classification),
    ):
        if key in results:
            show(results[key])
    for reason in results["skipped"]:
        print(f"Skipped {reason}.")
