"""Printing what was trained, and whether to use it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chdask.cli.common import print_table
from chdask.study.training import beats_chance
from chdask.weights import Part


def _classifier(part: Part, method: str) -> None:
    skill = part.about()["skill"]
    low, high = skill["auc_interval"]
    print(
        f"On held-out dates the classifier is right for {skill['accuracy']:.0%} of the maps, with "
        f"AUC {skill['auc']:.2f} (95% interval {low:.2f} to {high:.2f}; chance is 0.5)."
    )
    if beats_chance(skill):
        if low <= 0.5:
            print("That may be luck. Compare it with the shipped one: `chdask evaluate --weights`.")
    elif method == "paper":
        print("That is no better than chance, so do not rely on this method's p_good.")
    else:
        print(
            "That is no better than chance, so keep the shipped classifier. Yours is set aside in "
            f"{part.path.parent}. Check the verdicts, or label more dates."
        )


def _wind(fits: Sequence[Mapping[str, Any]]) -> None:
    print("The wind's RMSE in km/s, on the means that it was fitted to")
    keys = ("family", "height", "members", "means", "rmse_at_start", "rmse_in_sample")
    print_table(
        ["family", "height", "maps", "means", "before", "after"],
        [[fit[key] for key in keys] for fit in fits],
    )


def print_training(
    parts: Mapping[str, Part], skipped: Sequence[str], method: str, out: Path
) -> None:
    """Name the parts and their skill. Only those that lie in `out` itself are recommended."""
    print(f"Trained: {', '.join(parts)}")
    for name, part in parts.items():
        if name.endswith("classifier"):
            _classifier(part, method)
        elif name == "wind":
            _wind(part.about()["fits"])
    for line in skipped:
        print(line)
    if usable := [name for name, part in parts.items() if part.path.parent == out]:
        print(f"Use {', '.join(usable)} with --method {method} --weights {out}")
