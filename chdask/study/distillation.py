"""The default segmenter: several teachers, distilled into one network.

The readers draw the same hole differently from day to day, and a network that trains for long
learns each day's outline by heart. The teachers' mean holds less of that noise, so the student can
go on training, on harder views of the Sun, without learning it.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from chdask import weights
from chdask.segmentation import inference, inputs
from chdask.sphere import grid, regrid
from chdask.study.labelled import Example
from chdask.study.networks import fit_part
from chdask.study.thresholds import with_thresholds

TEACHERS = 3
TEACHERS_SHARE = 0.7
"""The student's labels are this much model-labelled; the rest is the labels that were given."""
_STUDENT_EFFORT = 1.5
"""The student's steps over a teacher's."""
_MIRRORS = ((), (1,), (2,), (1, 2))


def distil(
    examples: Sequence[Example],
    out: Path,
    credit: str,
    *,
    effort: float = 1.0,
    seed: int = 0,
    device: str = "cpu",
    start: weights.Part | None = None,
) -> weights.Part:
    """Train the part `compact` into `out`, with its thresholds. A second call resumes the first.

    Parameters
    ----------
    examples
        The labelled dates. The study's training dates give the shipped weights.
    out
        The weights folder. The teachers are kept in its subfolder `teachers`, which only a
        resumed call needs.
    credit
        Who made the labels.
    effort
        Scales the number of steps.
    seed
        Equal seeds give equal weights on one machine, with one number of threads.
    device
        "cpu" or "cuda".
    start
        Weights from which the teachers start, such as the shipped ones. Random by default.

    Returns
    -------
    weights.Part
        Its `about()` has `threshold` and `threshold_for_d`; see `choose_thresholds`.
    """
    *teacher_seeds, student_seed = range(seed * (TEACHERS + 1), (seed + 1) * (TEACHERS + 1))
    teachers = [
        fit_part(
            "compact",
            examples,
            out / "teachers" / str(number),
            credit,
            effort=effort,
            seed=teacher_seed,
            device=device,
            start=start,
        )
        for number, teacher_seed in enumerate(teacher_seeds)
    ]
    student = fit_part(
        "compact",
        [_relabelled(example, teachers, device) for example in examples],
        out,
        credit,
        effort=effort * _STUDENT_EFFORT,
        seed=student_seed,
        device=device,
        start=teachers[0],
    )
    return with_thresholds(student, examples, device)


def _relabelled(example: Example, teachers: Sequence[weights.Part], device: str) -> Example:
    """The date at 1 degree, with the teachers' mean over four mirror images mixed into its mask."""
    euv, br, holes = (
        regrid.resize(plane, grid.STANDARD_ROWS)
        for plane in (example.euv, example.br, example.holes)
    )
    channels = inputs.channels(euv, br)
    answers = [
        np.flip(inference.hole_probability(teachers, [np.flip(channels, axes)], device), axes)[0]
        for axes in _MIRRORS
    ]
    mixed = TEACHERS_SHARE * np.mean(answers, axis=0) + (1 - TEACHERS_SHARE) * holes
    return replace(example, euv=euv, br=br, holes=mixed)
