"""Changing many files of a store as one step, whenever the process is killed or the disk fills.

New content is first written beside the store's files, which takes all the space that is needed.
Then a list of renames is published and carried out in order. Before the list exists nothing has
changed; once it does, the next writer finishes the job.
"""

# Making Path objects took a third of the driver's time.
# ruff: noqa: PTH105, PTH123, PTH208

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from chdask.archive.layout import LEDGER


def _staging(root: Path) -> Path:
    return root / LEDGER / "staging"


def commit(root: Path, files: Iterable[tuple[str, bytes]]) -> None:
    """Give files, named relative to `root`, new content, in order. A name may come twice."""
    recover(root)
    staging, names = _staging(root), list[str]()
    staging.mkdir()
    try:
        for name, content in files:
            with open(f"{staging}/{len(names)}", "wb") as file:
                file.write(content)
            names.append(name)
        for folder in {name.rpartition("/")[0] for name in names}:
            (root / folder).mkdir(exist_ok=True)
        (staging / "draft").write_text(json.dumps(names))
        (staging / "draft").replace(staging / "renames")
        recover(root)
    except BaseException:  # also after Ctrl-C, the store is left with all of it or none
        recover(root)
        raise


def recover(root: Path) -> None:
    """Finish a published commit, or discard one that was not. Only the lock's holder may call."""
    staging = _staging(root)
    if not staging.exists():
        return
    if (staging / "renames").exists():
        left = set(os.listdir(staging))
        for number, name in enumerate(json.loads((staging / "renames").read_text())):
            if str(number) in left:
                os.replace(f"{staging}/{number}", f"{root}/{name}")
    shutil.rmtree(staging)
