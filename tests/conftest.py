import os
import shutil
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import chdask
from chdask import demo
from chdask.demo_disks import disk_image
from chdask.sources import transfer
from tests import buckets
from tests.helpers import DAYS
from tests.sites import Site

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, with study/, published/ and outside/."""
    if not os.environ.get("CHDASK_DATA"):
        pytest.skip("CHDASK_DATA names no folder of real data")
    return Path(os.environ["CHDASK_DATA"]).absolute()


@pytest.fixture(autouse=True)
def _dummy_keys(monkeypatch):
    """No client may look for credentials, or for a server, anywhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (buckets.KEYS | {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on the PATH")
    with buckets.server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture
def bucket(s3_server, _dummy_keys, monkeypatch):
    """The URL of a store that does not exist yet."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server["AWS_ENDPOINT_URL"])
    return buckets.new_url()


@pytest.fixture(scope="session")
def suns():
    return [demo.synthetic_sun(day) for day in range(DAYS)]


@pytest.fixture(scope="session")
def files(suns, tmp_path_factory):
    """Synthetic inputs that no test may change."""
    folder = tmp_path_factory.mktemp("files")
    for sun in suns:
        demo.write_sun(sun, folder)
    return folder


@pytest.fixture(scope="session")
def reference(files, tmp_path_factory):
    """The store of an undisturbed run, which no test may change."""
    store = tmp_path_factory.mktemp("reference") / "store.zarr"
    chdask.run(files, store)
    return store


@pytest.fixture
def inputs(files, tmp_path):
    return Path(shutil.copytree(files, tmp_path / "inputs"))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.zarr"


@pytest.fixture
def done(inputs, store):
    """A finished store of `inputs`."""
    chdask.run(inputs, store)
    return store


@pytest.fixture(scope="session")
def study(data):
    from chdask.study.labelled import from_study

    return from_study(data / "study")


@pytest.fixture(scope="module")
def sun():
    return demo.synthetic_sun()


@pytest.fixture(scope="module")
def frame(sun):
    """A synthetic header and pixels, which no test may change."""
    pixels, header = disk_image(sun.euv, sun.time, 256, longitude=100)
    pixels.flags.writeable = False
    return header, pixels


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(transfer, "PAUSES_SECONDS", (0, 0, 0))
    with Site(tmp_path) as site:
        yield site
