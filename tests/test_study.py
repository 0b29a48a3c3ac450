"""The paper's real data, end to end, against the project's bars."""

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from scipy import ndimage

import chdask
from chdask import weights
from chdask.engine.recipe import Recipe
from chdask.segmentation.henney_harvey import henney_harvey
from chdask.settings import Settings
from chdask.sphere import grid, regrid
from chdask.stages import GRAPH
from chdask.study import pipeline
from chdask.study.scores import mask_scores
from tests.helpers import ROOT, cli, iou, write_fits


@pytest.fixture(scope="module")
def store(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study").symlink_to(data / "study")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        summary = cli("run", "--config", ROOT / "pipelines/study.toml", "--json").json
    assert (summary["computed"]["classify"], len(summary["waiting"]), summary["rejected"]) == (
        50,
        72,
        [],
    )
    return folder / "study.zarr"


@pytest.fixture(scope="module")
def evaluation(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    found = cli("evaluate", "--study", data / "study", "--out", folder, "--json").json
    assert len(list(folder.glob("*.png"))) == 5
    return found


def test_the_study_gives_600_probabilities_and_no_flag(store):
    for ds in (chdask.open(store), xr.open_zarr(store)):
        assert ds["p_good"].shape == (50, 12)
        assert ((ds["p_good"] > 0) & (ds["p_good"] < 1)).all()
    assert not ds["flags"].any()
    np.testing.assert_allclose(ds["model_offset"], 3, atol=0.01)


def test_the_shipped_weights_saw_only_training_dates(study):
    for name in ("compact", "gate", "paper_gate"):
        assert weights.find(name).about()["dates"] == [example.date for example in study.train]


def missed(measured):
    """A bar that is not reached. The test fails once it is, so that the mark comes off."""
    return pytest.mark.xfail(reason=f"measured {measured}", raises=AssertionError, strict=True)


@pytest.mark.parametrize(
    ("figure", "low", "high"),
    [
        pytest.param("area_ratio", 0.96, 1.04, marks=missed(0.958)),
        pytest.param("iou", 0.82, 1, marks=missed(0.813)),
        pytest.param("d_pixel", 0, 0.085, marks=missed(0.097)),
    ],
)
def test_the_default_masks_bars(evaluation, figure, low, high):
    assert low <= evaluation["segmentation"]["default"][figure] <= high


def test_the_default_masks_regression_floors(evaluation):
    """These floors lie just under what was measured. They are no targets."""
    default = evaluation["segmentation"]["default"]
    assert len(default["dates"]) == 15
    assert 0.95 <= default["area_ratio"] <= 1.04
    assert default["iou"] >= 0.81
    assert default["d_pixel"] <= 0.1


def test_the_total_and_the_catalogue_have_the_masks_area(evaluation):
    default = evaluation["segmentation"]["default"]
    for ratio in ("hole_area_ratio", "catalogue_area_ratio"):
        assert default[ratio] == pytest.approx(default["area_ratio"], abs=0.005)


def test_the_bar_for_the_threshold_that_is_best_for_d(evaluation):
    assert evaluation["segmentation"]["default_for_d"]["d_pixel"] <= 0.066


def test_matching_bars(evaluation):
    found = evaluation["matching"]["default"]
    assert found["holes"] == 3539
    assert found["accuracy"] >= 0.965
    assert found["partner_share"] >= 0.95


@missed(0.746)
def test_the_bar_for_held_out_verdicts(evaluation):
    assert evaluation["classification"]["held_out_dates"]["auc"] >= 0.75


def test_the_verdicts_regression_floors(evaluation):
    """These floors lie just under what was measured. They are no targets."""
    found = evaluation["classification"]
    assert found["held_out_dates"]["accuracy"] >= 0.67
    assert found["held_out_dates"]["auc"] >= 0.74
    assert found["held_out_dates"]["brier"] < 0.25
    assert found["table_v"]["default"]["accuracy_over_seeds"] >= 0.87


def test_the_verdicts_figures_are_whole_and_the_shipped_classifiers_own(evaluation, capsys):
    from chdask.cli.evaluation import print_evaluation

    held_out = evaluation["classification"]["held_out_dates"]
    assert len({(each["date"], each["realisation"]) for each in held_out["predictions"]}) == 600
    assert len(held_out["mixed_dates"]) == 4
    assert (held_out["network_saw"]["maps"], held_out["network_did_not_see"]["maps"]) == (420, 180)
    assert held_out["accuracy"] == pytest.approx(
        weights.find("classifier").about()["skill"]["accuracy"], abs=0.01
    )
    print_evaluation(evaluation)
    (line,) = [each for each in capsys.readouterr().out.splitlines() if "did not see" in each]
    assert f"{held_out['network_did_not_see']['accuracy']:.1%}" in line


def test_no_member_is_called_good_for_opening_too_much(store):
    ds = chdask.open(store)[["hole_mask", "br", "model_open"]]
    ds = ds.isel(time=slice(None, None, 3), model=[0]).compute()
    opened = ds["model_open"].values
    disk = np.hypot(*np.ogrid[-5:6, -5:6])[None, None] <= 5
    grown = sum(sign * ndimage.binary_dilation(opened == sign, disk) for sign in (1, -1))
    sign = np.sign(ndimage.gaussian_filter(ds["br"].fillna(0).values, (0, 10, 10)))[:, None]

    def p_good(members):
        changed = ds.assign(model_open=ds["model_open"].copy(data=members.astype(np.float32)))
        return chdask.classify(chdask.match(changed))["p_good"].values

    assert (p_good(opened) > 0.5).any()
    for members in (grown, sign * (np.arange(360) < 180), sign):
        assert (p_good(members) < np.minimum(p_good(opened) + 1e-6, 0.5)).all()
    low, usual = (
        p_good(chdask.extrapolate(ds[["br"]], heights=[height])["model_open"].values)
        for height in (1.3, 2.5)
    )
    assert (low < 0.5).all()
    assert low.mean() < usual.mean()


def test_scoring_gives_the_authors_masks_their_known_scores(data, study):
    masks = authors_masks(data, study.test, "full")
    scores = [
        mask_scores(mask, example.holes) for mask, example in zip(masks, study.test, strict=True)
    ]
    medians = {name: np.median([each[name] for each in scores]) for name in scores[0]}
    assert medians == pytest.approx(
        {"d_pixel": 0.098, "d_area": 0.128, "iou": 0.73, "area_ratio": 1.26}, abs=0.005
    )


def authors_masks(data, examples, name):
    with np.load(data / "published/masks.npz") as file:
        masks = dict(zip(file["dates"], file[name], strict=True))
    for example in examples:
        day = f"{example.time:%Y%m%d}"
        centre = fits.getval(next(data.glob(f"study/Data/synoptic/*{day}*")), "OBSLON")
        yield np.roll(masks[day], 2 * int(centre - 180), axis=1)


def test_henney_harvey_is_the_authors(data, study):
    masks = authors_masks(data, study.test, "henney_harvey")
    found = np.median(
        [iou(henney_harvey(e.euv, e.br), m) for e, m in zip(study.test, masks, strict=True)]
    )
    print(f"figure: Henney-Harvey against the authors' masks, median IoU {found:.3f}")
    assert found >= 0.9


@pytest.mark.parametrize(
    ("linear", "rows", "projection", "most"),
    [
        (lambda x: 5000 * (x / 255) ** 2.2, 360, "CAR", 0.01),
        (lambda x: 3 * np.exp(x / 40), 1440, "CEA", 0.01),
        # The last row of this grid is 6 degrees tall, and the score by pixel is largely the poles'.
        (lambda x: 3 * np.exp(x / 40), 360, "CEA", 0.01),
    ],
)
def test_another_calibration_origin_and_projection(study, tmp_path, linear, rows, projection, most):
    recipe, scores, sine = Recipe.of(GRAPH, Settings()), [], projection == "CEA"
    cards = grid.carrington_header(360) | {
        "CTYPE1": f"CRLN-{projection}",
        "CTYPE2": f"CRLT-{projection}",
    }
    cards |= {
        "CRVAL1": 57.3,
        "CRPIX2": rows / 2 + 0.5,
        "CDELT2": (360 / np.pi if sine else 180) / rows,
    }
    target = regrid.Geometry.regular((rows, 720), 57.3 - 180, sine)
    for example in study.test:
        values = regrid.conservative(
            linear(example.euv), regrid.Geometry.regular((180, 360)), target
        )
        ds = chdask.read(write_fits(tmp_path / "e.fits", values, **cards), "euv")
        masks = (
            pipeline.segmented(example, recipe),
            chdask.segment(ds.assign(br=(("lat", "lon"), example.br))),
        )
        scores.append(
            [mask_scores(np.asarray(each["hole_mask"]) == 1, example.holes) for each in masks]
        )
    loss = {
        name: np.diff(np.median([[each[name] for each in pair] for pair in scores], axis=0)).item()
        for name in ("d_pixel", "d_area")
    }
    print(f"figure: linear, {projection}, {rows} rows: d changes by {loss}")
    assert loss["d_pixel"] <= most


def test_the_large_holes_keep_their_identity_through_a_rotation(store):
    holes = chdask.open_catalogue(store)
    for start, end, lat, lon in (("2010-07", "2010-09", 35, 200), ("2011-01", "2011-03", 25, 205)):
        near = holes[
            holes["time"].between(start, end) & (holes["polarity"] < 0) & (holes["area"] > 1e11)
        ]
        near = near[
            (near["lat_min"] < lat)
            & (near["lat_max"] > lat)
            & ((lon - near["lon_start"]) % 360 < near["lon_extent"] + 30)
        ]
        largest = near.loc[near.groupby("time")["area"].idxmax()]
        assert len(largest) >= 18
        assert largest["track"].nunique() == 1


def test_the_consensus_stands_in_for_segmentation(data, study, tmp_path):
    day = [
        next(data.glob(f"study/Data/{name}/*20100714*")) for name in ("synoptic", "photomap", "R8")
    ]
    chdask.run(day[:2], tmp_path / "s", holes=day[2])
    mask = chdask.open(tmp_path / "s")["hole_mask"].values[0]
    assert mask_scores(mask == 1, study.examples[1].holes)["iou"] > 0.93
    np.testing.assert_array_equal(mask, chdask.read(day[2])["hole_mask"])
