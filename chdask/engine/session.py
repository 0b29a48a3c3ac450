"""A store opened under a graph: its manifest brought forward, and the settings that apply."""

import contextlib
import errno
import hashlib
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any

from chdask import weights
from chdask.engine import accept
from chdask.engine.pairing import Pairing
from chdask.engine.plan import Job, Planner
from chdask.engine.recipe import Graph, Recipe
from chdask.errors import ChdaskError, UsageError
from chdask.settings import Settings, validated
from chdask.store import format1, layout, manifest, packs
from chdask.store.backend import Backend
from chdask.store.reading import Store


def load(backend: Backend, writable: bool) -> Store:
    """The store as it is, or an empty one. One of format 1 is carried forward if `writable`."""
    found = manifest.load(backend)
    if found is None and format1.is_one(backend):
        found = format1.carry_forward(backend) if writable else format1.as_manifest(backend)
    if found is None and any(backend.get([layout.ROOT, "provenance/c.0"])):
        raise manifest.lost(backend)
    return Store(backend, found or manifest.Manifest())


@contextlib.contextmanager
def writing(backend: Backend) -> Iterator[Store]:
    """Be the store's one writer, and explain what the system or the cluster may throw."""
    try:
        with backend.locked():
            yield load(backend, writable=True)
    except (CancelledError, ConnectionError, TimeoutError) as error:
        raise _lost_contact(error) from error
    except OSError as error:
        if error.errno is None:  # Dask's own errors of communication
            raise _lost_contact(error) from error
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
        raise ChdaskError(
            f"{error.filename or backend.name}: {error.strerror}. No finished date is harmed. "
            f"{remedy} and run again."
        ) from error


def _lost_contact(error: BaseException) -> ChdaskError:
    return ChdaskError(
        f"Contact with the cluster was lost ({type(error).__name__}: {error}). Finished dates are "
        "kept. Check the scheduler and run again."
    )


def recipe_for(
    store: Store, graph: Graph, given: Mapping[str, Any], device: str = "auto"
) -> Recipe:
    """The store's settings with those `given` over them, and the weights that they lead to."""
    remembered = store.manifest.settings
    settings = validated(Settings, remembered | dict(given))
    if store.manifest.inputs and settings.rows != store.manifest.rows:
        raise UsageError(
            f"{store.backend.name} has a resolution of {180 / store.manifest.rows:g} degree, which "
            "cannot change. Run into a new store."
        )
    folder, kept = settings.weights, None
    if folder and str(folder) == remembered.get("weights") and not weights.is_in(folder):
        kept = _kept_weights(store)
    return Recipe.of(graph, settings, device, kept=kept)


def _kept_weights(store: Store) -> dict[str, weights.Part]:
    parts = {}
    for name, sha256 in store.manifest.weights.items():
        content = store.backend.get([f"{packs.WEIGHTS}/{sha256}"])[0] or b""
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ChdaskError(
                f"{store.manifest.settings['weights']} is gone, and the store's copy of its "
                f"'{name}' is damaged. Give --weights a folder that has them, or `shipped`."
            )
        parts[name] = weights.from_content(name, content, sha256)
    return parts


def keep_weights(store: Store, recipe: Recipe) -> None:
    """Give the store a copy of the user's weights, and name them in the manifest."""
    own = {name: part for name, part in recipe.parts.items() if not part.shipped}
    if recipe.settings.weights and any(part.content for part in own.values()):
        return
    for part in own.values():
        if part.sha256 not in store.backend.names(packs.WEIGHTS):
            store.backend.write({f"{packs.WEIGHTS}/{part.sha256}": part.path.read_bytes()})
    store.manifest.weights = {name: part.sha256 for name, part in own.items()}


def planner_for(store: Store, recipe: Recipe) -> Planner:
    """A planner over the inputs that count."""
    inputs, _ = accept.counted(store.manifest)
    return Planner(recipe, Pairing(inputs, recipe.uses, recipe.settings, store.manifest.forgotten))


def plan(store: Store, planner: Planner, damaged: Mapping[int, Any] | None = None) -> list[Job]:
    """The jobs that would bring the store up to date."""
    fingerprints = store.column("fingerprint")
    fingerprints[store.column("finished") == 0] = ""
    fingerprints[list(damaged or ())] = ""

    def provenance(slot: int) -> dict[str, Any]:
        shown = store.value("finished", slot) or store.value("checksums", slot)
        return store.document("provenance", slot) or ({"member_fingerprints": {}} if shown else {})

    return list(planner.jobs(store.manifest.slots, fingerprints.tolist(), provenance))
