"""The stages on one core, beside their peers."""

import numpy as np

import chdask
from benchmarks.archives import synthetic_archive
from benchmarks.measure import Bench, seconds, show
from chdask import demo, weights
from chdask.engine import scanning, session, tasks
from chdask.engine.work import fetch, gather
from chdask.stages import GRAPH
from chdask.store import backend
from tests import oracles


def level_set(bench: Bench) -> None:
    """305 iterations on the authors' case."""
    import SimpleITK

    from chdask.segmentation import level_set

    case = dict(np.load(bench.data / "published/drlse_case.npz"))
    phi, peer = (
        level_set.initial(case["initial"]),
        SimpleITK.GeodesicActiveContourLevelSetImageFilter(),
    )
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    for name, value in {
        "NumberOfIterations": 305,
        "MaximumRMSError": 0,
        "PropagationScaling": 0.84,
        "CurvatureScaling": 5,
        "AdvectionScaling": 5,
        "NumberOfThreads": 1,
    }.items():
        getattr(peer, f"Set{name}")(value)
    images = [SimpleITK.GetImageFromArray(each) for each in (phi, case["g"])]
    ours, theirs = seconds(
        lambda: level_set.evolve(phi, case["g"], -0.84, 300, settle=5),
        lambda: peer.Execute(*images),
    )
    assert peer.GetElapsedIterations() == 305
    show("level set", 1e3 * ours, "ms", ("SimpleITK", 1e3 * theirs))


def matching(bench: Bench) -> None:
    """All 12 members of a date."""
    from chdask.matching import match_ensemble
    from chdask.matching.gate import load_gate

    gate = load_gate(weights.find("gate"))
    speckled = synthetic_archive(bench.fresh("speckled"), 2, small_holes=150)
    for label, inputs in (("real dates", bench.archive(8)), ("many small holes", speckled)):
        chdask.run(inputs, store := bench.fresh())
        ds = chdask.open(store)
        observed = ds["hole_polarity"].fillna(0).values.astype(np.int8)
        models = (ds["model_open"] * ds["hole_polarity"].notnull()).values.astype(np.int8)
        dates = list(zip(observed, models, strict=True))
        ours, plain = seconds(
            lambda dates=dates: [
                (m.observed_pair, m.model_pair)
                for date in dates
                for m in match_ensemble(*date, gate)
            ],
            lambda dates=dates: [
                oracles.match(holes, model, gate.trees) for holes, each in dates for model in each
            ],
            runs=3,
        )
        show(label, 1e3 * ours / len(dates), "ms", ("the plain oracle", 1e3 * plain / len(dates)))


def planned(bench: Bench, inputs):
    """A store that has taken in `inputs`, its recipe, and the works of all its dates."""
    chdask.run(inputs, root := bench.fresh(), start="2199-01-01")
    store = session.load(backend.at(root), writable=False)
    recipe = session.recipe_for(store, GRAPH, {}, "cpu")
    jobs = session.plan(store, session.planner_for(store, recipe))
    store.places = {member.name: place for place, member in enumerate(jobs[0].members)}
    return store, recipe, fetch([gather(store, job, recipe) for job in jobs], store.backend)


def stages(bench: Bench) -> None:
    """A worker's time for a real date of 12 members."""
    store, recipe, works = planned(bench, bench.archive(8))
    taken = seconds(lambda: scanning.read_files(recipe, store.manifest.files, [], None))[0]
    show("read.files", 1e3 * taken / len(works), "ms")
    for name in works[0].job.due:
        taken = seconds(lambda name=name, works=works: tasks.advance(recipe, works, [name]))[0]
        show(name, 1e3 * taken / len(works), "ms")
        works = tasks.advance(recipe, works, [name])
    show("compress", 1e3 * seconds(lambda: tasks.finish(recipe, works, []))[0] / len(works), "ms")


def chunks(bench: Bench) -> None:
    """Encoding one date's mask, directly and through a Zarr array in memory."""
    import zarr

    from chdask.store import chunks, layout
    from chdask.variables import VARIABLES

    variable, mask = VARIABLES["hole_mask"], np.abs(demo.synthetic_sun().holes)
    codecs = [zarr.codecs.BloscCodec(**layout.compression(variable)), zarr.codecs.Crc32cCodec()]
    array = zarr.create_array(
        {}, shape=mask.shape, chunks=mask.shape, dtype="int8", compressors=codecs
    )
    ours, theirs = seconds(
        lambda: chunks.encode(variable, mask), lambda: array.__setitem__(..., mask), runs=51
    )
    show("a chunk", 1e3 * ours, "ms", ("zarr.Array", 1e3 * theirs))


def networks(bench: Bench) -> None:
    """Maps a second on a GPU if there is one, else on one core. The paper's are untrained here."""
    from chdask.segmentation import inference, paper_networks

    device = inference.choose_device("auto")
    parts = [weights.find("compact")]
    count = 16 if device == "cuda" else 1
    maps = np.zeros((count, 7, 180, 360), np.float32)
    show(
        f"compact on {device}",
        count / seconds(lambda: inference.hole_probability(parts, maps, device))[0],
        "maps/s",
    )
    for name in ("segnet", "unet", "fcn"):
        arrays = {
            key: value.numpy() for key, value in paper_networks.build(name).state_dict().items()
        }
        part, maps = (
            weights.save(bench.scratch, name, arrays),
            np.zeros((count, 2, 360, 720), np.float32),
        )
        taken = seconds(lambda part=part, maps=maps: inference.logits(part, maps, device), runs=1)[
            0
        ]
        show(f"{name} on {device}", count / taken, "maps/s")
