import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chdask
from chdask.corona import edges, pfss, potential
from chdask.corona.boundary import boundary_field
from chdask.errors import UsageError
from chdask.readers import standard
from chdask.readers.load import load
from chdask.sphere import grid, regrid
from tests.oracles import traced_by_library

DIPOLE = np.sin(np.radians(grid.latitudes(180)))[:, None] * np.ones(360)


def area_iou(first, second):
    return grid.area((first == second) & (first != 0)) / grid.area((first != 0) | (second != 0))


def library_input(field, height):
    """The same problem for sunkit-magex. It does not depend on the observer, but sunpy asks."""
    import sunpy.map
    from sunkit_magex.pfss import Input

    header = {"ctype1": "CRLN-CEA", "ctype2": "CRLT-CEA", "cunit1": "deg", "cunit2": "deg"}
    header |= {"cdelt1": 360 / potential.COLUMNS, "cdelt2": np.degrees(2 / potential.ROWS)}
    header |= {"crval1": 180, "crval2": 0, "bunit": "G", "date-obs": "2000-01-01"}
    header |= {"hgln_obs": 0, "hglt_obs": 0, "dsun_obs": 1.496e11}
    with warnings.catch_warnings(action="ignore"):
        boundary = sunpy.map.Map(potential.surface_field(field), header)
        return Input(boundary, potential.LAYERS, height)


def solved_by_library(field, height):
    library = pytest.importorskip("sunkit_magex.pfss")
    with warnings.catch_warnings(action="ignore"):
        return library.pfss(library_input(field, height))


@pytest.fixture(scope="module")
def field(data):
    return boundary_field(chdask.read(data / "outside/br_r0.h5", "magnetogram")["br"].values)


@pytest.mark.parametrize("height", [1.5, 2.5, 3.5])
def test_the_solution_equals_the_librarys(height):
    field = DIPOLE + 10 * np.random.default_rng(0).normal(size=DIPOLE.shape)
    theirs = solved_by_library(field, height).bg.value * [1, -1, 1]
    ours = potential.solve(potential.decompose(field), height).transpose(0, 1, 3, 2)
    error = (np.abs(ours - theirs) / np.abs(theirs).max(axis=(0, 1, 3), keepdims=True))[:, 1:-1]
    assert error[:, :, :-1].max() < 1e-6
    assert error[..., 2].max() < 1e-6
    assert not ours[:, :, -1, :2].any()  # radial at the top, where the library extrapolates


@pytest.mark.parametrize("height", [1.8, 2.5])
def test_a_dipole_has_its_analytic_caps_and_outer_maps(height):
    corona = pfss.extrapolate(DIPOLE, height, 180)
    seed = pfss.SEED_RADIUS  # field lines keep sin(colatitude)**2 * (2 / r + r**2 / height**3)
    squeeze = np.sqrt(3 / height / (2 / seed + seed**2 / height**3))
    edge = np.degrees(np.arccos(squeeze))
    lat = grid.latitudes(180)
    clear = np.abs(np.abs(lat) - edge) > 1
    assert (corona.open[clear] == (np.sign(lat) * (np.abs(lat) > edge))[clear, None]).all()

    lat = np.radians(grid.latitudes(72))[:, None] * np.ones(144)
    foot = np.arccos(squeeze * np.cos(lat))
    expansion = np.sin(foot) / np.abs(np.sin(lat)) / squeeze**2
    away = (np.abs(lat) > np.radians(10)) & (np.abs(lat) < np.radians(70))
    outer = 3 * np.sin(lat) / (2 * height**3 + 1)
    np.testing.assert_allclose(corona.outer_field[away], outer[away], rtol=0.03)
    np.testing.assert_allclose(corona.expansion_factor[away], expansion[away], rtol=0.03)
    np.testing.assert_allclose(corona.edge_distance[away], np.degrees(foot[away]) - edge, atol=1)


def test_heights_together_equal_heights_alone_and_calibration_only_scales(suns):
    field = boundary_field(suns[0].br)
    together = pfss.extrapolate_heights(field, [3, 2.0], 180)[1]
    alone = pfss.extrapolate(field, 2.0, 180)
    assert [each.dtype for each in alone] == [np.int8, np.float32, np.float32, np.float32]
    for first, second in zip(together, alone, strict=True):
        np.testing.assert_array_equal(first, second)
    scaled = pfss.extrapolate(-4 * field, 2.0, 180)
    np.testing.assert_array_equal(scaled.open, -alone.open)
    np.testing.assert_allclose(scaled.outer_field, -4 * alone.outer_field, rtol=1e-5)
    np.testing.assert_allclose(scaled.edge_distance, alone.edge_distance, atol=1e-3)


def test_the_outer_maps_do_not_depend_on_the_open_fields_grid(suns):
    coarse, fine = (pfss.extrapolate(boundary_field(suns[0].br), 2.5, rows) for rows in (180, 360))
    np.testing.assert_array_equal(coarse.outer, fine.outer)
    assert area_iou(coarse.open.repeat(2, axis=0).repeat(2, axis=1), fine.open) > 0.9


def test_no_field_opens_nothing_and_bad_input_is_refused():
    corona = pfss.extrapolate(0 * DIPOLE, 2.5, 36)
    assert not corona.open.any()
    assert not corona.edge_distance.any()
    with pytest.raises(UsageError, match="gaps"):
        pfss.extrapolate(np.where(DIPOLE > 0.99, np.nan, DIPOLE), 2.5, 180)
    with pytest.raises(UsageError, match="not in the corona"):
        pfss.extrapolate(DIPOLE, 1.0, 180)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(0.002, 0.5))
def test_edge_distance_is_that_of_a_full_search(seed, closed):
    odds = [closed / 2, closed / 2, 1 - closed]
    opened = np.random.default_rng(seed).choice(np.int8([-1, 0, 1]), (18, 36), p=odds)
    opened[seed % 18, seed % 36] = 0
    cells = grid.unit_vectors(grid.latitudes(18)[:, None], grid.longitudes(18)).reshape(-1, 3)
    cosines = (cells @ cells[opened.ravel() != 1].T).max(axis=1)
    expected = (np.degrees(np.arccos(cosines.clip(-1, 1))) - 5).clip(0)
    feet = np.ascontiguousarray(cells.T, np.float32)
    found = edges.edge_distance(opened, feet, np.ones(len(cells), np.int8))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_against_wsa(data, study):
    scores = []
    for example in study.test:
        source = load(next(data.glob(f"study/Data/WSA/*{example.time:%Y%m%d}*R001*")))
        field = boundary_field(regrid.to_standard(source.model_field, source.geometry, 180))
        scores.append(
            area_iou(pfss.extrapolate(field, 2.51, 180).open, standard.planes(source, 180))
        )
    print(f"figure: PFSS against WSA's open plane, median area IoU {np.median(scores):.3f}")
    assert np.median(scores) >= 0.8


def test_against_predictive_science_and_plain_tracing(data, field):
    opened = pfss.extrapolate(field, 2.5, 180).open
    theirs = chdask.read(data / "outside/ofm_r0.h5", "model")["model_open"].values[0]
    scores = (
        area_iou(opened, theirs),
        area_iou(opened, traced_by_library(solved_by_library(field, 2.5))),
    )
    print(
        "figure: PFSS area IoU {:.3f} with ofm_r0.h5 and {:.3f} with plain tracing".format(*scores)
    )
    assert scores[0] >= 0.9
    assert scores[1] >= 0.98
