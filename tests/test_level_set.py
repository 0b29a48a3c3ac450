import numpy as np
import pytest

from chdask.segmentation import level_set
from chdask.sphere import filters
from tests import oracles
from tests.helpers import cap, iou


@pytest.fixture(scope="module")
def case():
    """A dark hole across the seam, and a smaller start inside it."""
    noise = np.random.default_rng(0).standard_normal((90, 180))
    image = 160 - 45 * filters.gaussian(cap(10, 5, 40, 90), 1) + 0.5 * noise
    edge = level_set.edge_function(image, np.zeros(image.shape, bool), 0.8)
    return level_set.initial(cap(5, 0, 22, 90)), edge


def test_first_steps_equal_the_oracle(case):
    found = level_set.evolve(*case, -0.8, 3, quiet=-1)
    np.testing.assert_allclose(found, oracles.level_set(*case, -0.8, 3), atol=0.02)


@pytest.mark.parametrize("quiet", [-1, level_set.QUIET])
def test_the_front_ends_where_the_oracle_puts_it(case, quiet):
    found = level_set.evolve(*case, -1.5, 200, quiet=quiet) <= 0
    assert iou(found, oracles.level_set(*case, -1.5, 200) <= 0) > 0.985
    assert iou(found, cap(10, 5, 40, 90)) > 0.8


def test_the_seam_is_no_border(case):
    rolled = level_set.evolve(*(np.roll(each, 77, 1) for each in case), -1.5, 100) <= 0
    assert iou(np.roll(rolled, -77, 1), level_set.evolve(*case, -1.5, 100) <= 0) > 0.98


def test_a_neutral_line_stops_the_front():
    neutral = np.zeros((90, 180), bool)
    neutral[:, 100:104] = True
    start, flat = level_set.initial(cap(0, 180, 12, 90)), np.zeros(neutral.shape)
    free, held = (
        level_set.evolve(start, level_set.edge_function(flat, lines, 1), -2, 60) <= 0
        for lines in (neutral & False, neutral)
    )
    assert free[:, 104:].any()
    assert not held[:, 104:].any()


def test_the_authors_case(data):
    with np.load(data / "published/drlse_case.npz") as case:
        phi = level_set.evolve(level_set.initial(case["initial"]), case["g"], -0.84, 300, settle=5)
        found = iou((phi <= 0)[8:-8, 8:-8], case["final"][8:-8, 8:-8])
    print(f"figure: level set against the authors' case, IoU {found:.3f}")
    assert found >= 0.98
