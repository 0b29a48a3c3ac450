"""Each input is kept once, however it arrives, and the manifest loses nothing."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chdask.store import backend, manifest, packs
from chdask.store.manifest import File, Forgotten, Input, Manifest

SIZES = (10, 1000, 400_000, 700_000, 1_100_000)
CONTENTS = {f"input{size}": random.Random(size).randbytes(size) for size in SIZES}
names = st.lists(st.sampled_from(sorted(CONTENTS)), unique=True)


@given(arrivals=st.lists(st.tuples(names, st.booleans()), max_size=4), known=names)
def test_each_new_input_is_kept_once(tmp_path_factory, arrivals, known):
    root = tmp_path_factory.mktemp("packs")
    folder = backend.at(root)
    with folder.locked():
        arrived = [
            packs.Pack.of({n: CONTENTS[n] for n in each}, folder.shared() if drafted else None)
            for each, drafted in arrivals
        ]
        pieces = packs.keep(folder, arrived, known)
        assert not list(root.glob("ledger/drafts/*/*"))
    new = {name: CONTENTS[name] for each, _ in arrivals for name in each if name not in known}
    assert dict(zip(pieces, folder.get(list(pieces.values())), strict=True)) == new
    kept = sum(path.stat().st_size for path in root.glob(f"{packs.PACKS}/*"))
    assert kept == sum(map(len, new.values()))


def test_a_worker_of_an_earlier_run_can_leave_nothing(store):
    folder = backend.at(store)
    with folder.locked():
        late = folder.shared()
        assert late.is_within_reach()
    with folder.locked():
        assert not late.is_within_reach()
        with pytest.raises(FileNotFoundError):
            late.draft([b"late"])


texts = st.text(st.characters(exclude_categories=["Cs"]) | st.just("\udcff"), max_size=8)
numbers = st.integers(-(2**62), 2**62)
inputs = st.builds(
    Input,
    kind=texts,
    time=numbers,
    facts=st.dictionaries(texts, numbers | texts | st.none(), max_size=2),
    series=texts,
    file=texts,
    modified=numbers,
    kept=st.none() | st.tuples(texts, numbers, numbers),
)
found_files = st.builds(
    File,
    stamp=texts,
    pixels=st.none() | numbers,
    inputs=st.lists(texts, max_size=2).map(tuple),
    reason=st.none() | texts,
    undated=st.booleans(),
)


@given(st.dictionaries(texts, found_files, max_size=4), st.dictionaries(texts, inputs, max_size=4))
def test_a_manifest_comes_back_the_same(tmp_path_factory, files, inputs):
    written = Manifest(files=files, inputs=inputs, forgotten=[Forgotten(member="a")], slots=[3, 1])
    folder = backend.at(tmp_path_factory.mktemp("manifest"))
    with folder.locked():
        folder.write(*written.objects())
    assert manifest.load(folder) == written


def test_a_bucket_gives_the_pieces_that_a_folder_does(store, bucket):
    content, found = random.Random(0).randbytes(3_000_000), []
    spans = [(50, 10), (0, 70), (50, 10), (2_000_000, 5), (2_999_990, 99), (3_000_100, 5)]
    wanted = [*(("a", *span) for span in spans), ("absent", 0, 1), "b", ("b", 1, 1), ("b", 9**8, 1)]
    for each in map(backend.at, (store, bucket)):
        with each.locked():
            each.write({"a": content, "b": b"xyz"})
        found.append([piece or None for piece in each.get(wanted)])
    assert found[0] == found[1]
    assert [len(each or b"") for each in found[1]] == [10, 70, 10, 5, 10, 0, 0, 3, 1, 0]
