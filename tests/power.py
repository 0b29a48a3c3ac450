"""A file layer that knows what a power cut would leave of a folder.

While it is on, it logs each change of a name, and each fsync. A file's content lasts only if it
was forced to disk, and a name only if its folder was. A name that was not may last or not.
"""

import contextlib
import os
import shutil
import stat
import threading
from pathlib import Path
from unittest import mock

FOLDER = "a folder"


class Disk:
    def __init__(self, root):
        self.root = str(root)
        self.before = {
            str(path): FOLDER if path.is_dir() else path.read_bytes()
            for path in (root, *root.rglob("*"))
            if path.exists()
        }
        self.log = []
        self._forced = {}

    @contextlib.contextmanager
    def recording(self):
        real = {name: getattr(os, name) for name in ("fsync", "replace", "unlink", "mkdir", "open")}
        lock = threading.Lock()

        def fsync(descriptor):
            path = str(Path(f"/proc/self/fd/{descriptor}").readlink())
            with lock:
                if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                    self.log.append(("force", path, None))
                else:
                    self._forced[path] = Path(path).read_bytes()

        def name(path, content):
            if str(path).startswith(self.root) and "/drafts" not in str(path):
                self.log.append(("name", str(path), content))

        def replace(source, target):
            real["replace"](source, target)
            name(target, self._forced.pop(str(source), b""))

        def unlink(path, **options):
            real["unlink"](path, **options)
            name(path, None)

        def mkdir(path, *arguments, **options):
            real["mkdir"](path, *arguments, **options)
            name(path, FOLDER)

        def create(path, flags, *arguments, **options):
            if flags & os.O_CREAT:
                name(path, b"")
            return real["open"](path, flags, *arguments, **options)

        patched = {"fsync": fsync, "replace": replace, "unlink": unlink, "mkdir": mkdir}
        with mock.patch.multiple(os, **patched, open=create):
            yield

    def cut(self, moment, random):
        """Leave the folder as a cut after `moment` entries of the log might."""
        lasting, pending = dict(self.before), []
        for event, path, content in self.log[:moment]:
            if event == "name":
                pending.append((path, content))
            else:
                lasting |= {name: each for name, each in pending if str(Path(name).parent) == path}
                pending = [each for each in pending if str(Path(each[0]).parent) != path]
        share = random.choice([0, 0.5, 1]) if moment < len(self.log) else 0
        lasting |= {name: each for name, each in pending if random.random() < share}
        shutil.rmtree(self.root, ignore_errors=True)
        for path, content in sorted(lasting.items()):
            if content is not None and Path(path).parent.exists():
                Path(path).mkdir() if content is FOLDER else Path(path).write_bytes(content)

    def steps(self):
        """The moments at which something is about to be forced to disk, and the end."""
        kinds = [event for event, *_ in self.log]
        starts = [n for n in range(1, len(kinds)) if kinds[n - 1 : n + 1] == ["name", "force"]]
        return [*starts, len(kinds)]
