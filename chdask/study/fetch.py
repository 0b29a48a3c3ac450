"""Downloading the paper's data from its repository."""

from pathlib import Path

import pooch

from chdask import progress
from chdask.errors import ChdaskError

COMMIT = "ef611e7505cc0bea69e6e3d1027e54016bd9251f"
URL = f"https://raw.githubusercontent.com/VJatla/HeliosTransaction/{COMMIT}/"
CHECKSUMS = Path(__file__).with_name("study.sha256")


def fetch_study(
    folder: Path, matches: bool = False, url: str = URL, checksums: Path = CHECKSUMS
) -> tuple[int, int]:
    """Get each file that `folder` lacks, or holds with a wrong checksum.

    An interrupted download resumes with the first missing file. Give the number of files that the
    study has, and how many of them were not there before.
    """
    listed = (line.split(maxsplit=1) for line in checksums.read_text().splitlines())
    registry = {
        name: digest for digest, name in listed if matches or not name.startswith("matching/")
    }
    source = pooch.create(folder, url, registry=registry, retry_if_failed=2)
    pooch.get_logger().setLevel("WARNING")
    new = sum(not (folder / name).exists() for name in registry)
    for name in progress.bar("Fetching", "file", registry):
        try:
            source.fetch(name)
        except (OSError, ValueError) as error:
            raise ChdaskError(
                f"Could not fetch {name} from {url}: {error}\nCheck the connection and run the "
                "command again; files that arrived are kept."
            ) from None
    return len(registry), new
