"""A store in an S3 bucket, through obstore and the usual AWS_* variables."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store

from chdask.errors import ChdaskError
from chdask.store import lease
from chdask.store.backend import Draft, Objects, Piece

_REQUESTS_AT_ONCE = 16
_GAP_BYTES = 2**20
_RETRIES: Any = {"max_retries": 4, "retry_timeout": timedelta(seconds=10)}


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn obstore's errors into messages with a remedy."""
    try:
        yield
    except exceptions.BaseError as error:
        cause = str(error).partition("\n")[0]
        raise ChdaskError(
            f"{name} cannot be reached or used ({cause}). Check that the bucket exists, and check "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
        ) from None


def _stretches(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Pieces that lie so close together in one object that one request is quicker."""
    found: list[list[Piece]] = []
    last_key, end = "", 0
    for key, start, size in sorted(pieces):
        if key != last_key or start - end > _GAP_BYTES:
            found.append([])
        found[-1].append((key, start, size))
        last_key, end = key, start + size
    return found


class Bucket:
    """A put is atomic and durable by itself.

    An object that the writer has read is replaced only if it is still the same. So a request that
    was held up for longer than the lease cannot undo the next writer's work.
    """

    def __init__(self, bucket: str, prefix: str) -> None:
        self.name = f"s3://{bucket}/{prefix}".rstrip("/")
        plain_http = any(
            key.startswith("AWS_ENDPOINT") and value.startswith("http://")
            for key, value in os.environ.items()
        )
        with explained(self.name):
            self._objects = S3Store(
                bucket,
                prefix=prefix or None,
                retry_config=_RETRIES,
                client_options={"allow_http": plain_http, "timeout": timedelta(minutes=5)},
            )
        self._lease: lease.Lease | None = None
        self._tags: dict[str, str | None] = {}
        """The e-tag of each object that was read under the lease; None if there was no object."""

    def shared(self) -> None:
        """Only the driver has the credentials, so there are no drafts either."""

    def get(self, wanted: Sequence[str | Piece]) -> list[bytes | None]:
        keys = [each for each in wanted if isinstance(each, str)]
        stretches = _stretches({each for each in wanted if not isinstance(each, str)})
        with explained(self.name), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            objects, parts = threads.map(self._read, keys), threads.map(self._read_near, stretches)
            found: dict[str | Piece, bytes | None] = dict(zip(keys, objects, strict=True))
            for pieces, contents in zip(stretches, parts, strict=True):
                found |= zip(pieces, contents, strict=True)
        return [found[each] for each in wanted]

    def _read_near(self, pieces: Sequence[Piece]) -> list[bytes | None]:
        key, first, _ = pieces[0]
        whole = self._read_piece(key, first, max(start + size for _, start, size in pieces) - first)
        return [whole and whole[start - first : start - first + size] for _, start, size in pieces]

    def _read(self, wanted: str) -> bytes | None:
        try:
            found = self._objects.get(wanted)
            tag, content = found.meta["e_tag"], bytes(found.bytes())
        except FileNotFoundError:
            tag, content = None, None
        if self._lease:
            self._tags[wanted] = tag
        return content

    def _read_piece(self, key: str, start: int, size: int) -> bytes | None:
        try:
            return bytes(self._objects.get_range(key, start=start, length=size))
        except FileNotFoundError:
            return None
        except exceptions.GenericError:
            if self._objects.head(key)["size"] <= start:
                return None
            raise

    def write(self, *steps: Objects) -> None:
        with explained(self.name), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            for step in steps:
                list(threads.map(self._put, step, step.values()))

    def _put(self, key: str, content: bytes | Draft | None) -> None:
        assert not isinstance(content, Draft)
        assert self._lease, "only the holder of the lease may write"
        self._lease.require_held()
        if content is None:
            with contextlib.suppress(FileNotFoundError):
                self._objects.delete(key)
            self._tags.pop(key, None)
        elif key not in self._tags:
            self._objects.put(key, content, use_multipart=False)
        else:
            try:
                self._tags[key] = lease.put_if_unchanged(
                    self._objects, key, content, self._tags[key]
                )
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError, FileNotFoundError):
                raise lease.lost(self.name) from None

    def names(self, folder: str = "") -> list[str]:
        with explained(self.name):
            try:
                found = self._objects.list_with_delimiter(folder or None)
            except FileNotFoundError:
                return []
        paths = [*found["common_prefixes"], *(each["path"] for each in found["objects"])]
        return [name for path in paths if (name := path.rpartition("/")[2])]

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with explained(self.name):
                try:
                    self._lease = stack.enter_context(lease.Lease(self._objects, self.name))
                except FileNotFoundError as error:  # a put finds nothing only without a bucket
                    raise exceptions.GenericError(str(error)) from None
            try:
                yield
            finally:
                self._lease = None
                self._tags.clear()

    def zarr_store(self) -> Any:
        from zarr.storage import ObjectStore

        return ObjectStore(self._objects, read_only=True)
