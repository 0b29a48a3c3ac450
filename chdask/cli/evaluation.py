"""Printing an evaluation."""

import math
from collections.abc import Mapping
from typing import Any

from chdask.cli.common import print_table

Results = Mapping[str, Any]
_CLASSIFIERS = {
    "shipped": "shipped",
    "weights": "in --weights",
    "weights_paper": "the paper's, in --weights",
}
_SUBSETS = {
    "own_dates": "its training dates (flatters)",
    "other_dates": "other dates",
    "all": "all, maybe its training dates",
}
_CHOICES = {
    "first_by_score": "first by score",
    "first_by_hole_score": "first by hole_score",
    "average_member": "the average member",
    "best_in_hindsight": "the best in hindsight",
    "persistence": "the wind 27 days earlier",
}
_FORECASTS = {
    "pfss": "PFSS at 2.5 radii",
    "persistence": _CHOICES["persistence"],
    "mean": "the period's own mean",
}
_PROTOCOLS = {
    "held_out_dates": "held-out dates (headline)",
    "network_saw": "of those, dates that the network saw",
    "network_did_not_see": "and dates that it did not see",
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
    if "default_for_d" in rows:
        threshold = rows["default_for_d"]["threshold"]
        print(f"Best for d on the training dates is the setting threshold = {threshold:g}")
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
    return _figure(table, key, ".1%")


def _figure(table: Results, key: str, form: str) -> str:
    return f"{table[key]:{form}}" if math.isfinite(table.get(key, math.nan)) else ""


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


def _verdict_cells(scores: Results) -> tuple[str, str, str]:
    accuracy, auc = _with_interval(scores, "accuracy", ".1%"), _with_interval(scores, "auc", ".3f")
    return accuracy, auc, f"{scores['brier']:.3f}"


def _classification(results: Results) -> None:
    print("\nVerdicts of each classifier as it was trained, with 95% bootstrap intervals")
    print_table(
        ["classifier", "dates", "maps", "accuracy", "AUC", "Brier"],
        [
            (_CLASSIFIERS[name], _SUBSETS[subset], scores["maps"], *_verdict_cells(scores))
            for name, subsets in results["as_trained"].items()
            for subset, scores in subsets.items()
        ],
    )
    print("\nVerdicts of classifiers that are fitted anew, without the verdicts to be predicted")
    rows, protocols = [], {**results, **results["held_out_dates"]}
    for key, title in _PROTOCOLS.items():
        if protocol := protocols.get(key):
            rows.append((title, protocol["maps"], "default forest", *_verdict_cells(protocol)))
            for name, scores in protocol["baselines"].items():
                rows.append(("", "", name.replace("_", " "), *_verdict_cells(scores)))
    print_table(["protocol", "maps", "classifier", "accuracy", "AUC", "Brier"], rows)
    if mixed := results["held_out_dates"]["mixed_dates"]:
        print(
            "\nOrder by held-out p_good, best first, on dates with both good (G) and bad (b) maps"
        )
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


def _wind(rows: Results) -> None:
    print("\nThe wind: a hindcast of six-hour means, each year with the other years' coefficients")
    print_table(
        ["forecast", "RMSE, km/s", "correlation", "polarity right", "means"],
        [
            (
                _FORECASTS[name],
                _figure(row, "rmse", ".1f"),
                _figure(row, "correlation", ".2f"),
                _share(row, "polarity"),
                row["points"],
            )
            for name, row in rows.items()
        ],
    )


def _ranking(results: Results) -> None:
    print(f"\nThe ranking: the wind 2 to 5 days after each of {results['dates']} dates, as stored")
    rows = {_CHOICES[name]: row for name, row in results["choices"].items()}
    rows |= {f"always {name}": row for name, row in results["members"].items()}
    print_table(
        ["choice", "RMSE, km/s", "polarity right", "means", "first by score", "by hole_score"],
        [
            (
                title,
                _figure(row, "rmse", ".1f"),
                _share(row, "polarity"),
                row["points"],
                _share(row, "first_by_score"),
                _share(row, "first_by_hole_score"),
            )
            for title, row in rows.items()
        ],
    )


def print_evaluation(results: Results) -> None:
    """Print each table that `results` has."""
    for key, show in (
        ("segmentation", _segmentation),
        ("matching", _matching),
        ("classification", _classification),
        ("wind", _wind),
        ("ranking", _ranking),
    ):
        if key in results:
            show(results[key])
    for reason in results["skipped"]:
        print(f"Skipped {reason}.")
