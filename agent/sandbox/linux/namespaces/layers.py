"""Writes once the files that many sandboxes start with. Each sees them through an overlay that takes its changes."""

import asyncio
import errno
import os
import stat
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...workspaces import workspaces

Files = Mapping[str, tuple[bytes, bool]]
"""The content of each file and whether it is executable, by its path in the workspace."""

_MOST_UNUSED = 4
_lock = threading.Lock()
_layers: dict[Hashable, "Layer"] = {}
"""The one that was last asked for comes last."""


@dataclass(eq=False)
class Layer:
    """A folder that nothing changes once it is written."""

    folder: Path
    dated_ns: int
    written: Future[bool] = field(default_factory=Future)
    """False if it could not be written, or an overlay could not use it."""
    users: int = 0


@dataclass(frozen=True)
class Overlay:
    """A workspace that lies over a layer."""

    layer: Layer
    changes: Path
    """The workspace's own folder, which holds only what differs from the layer."""
    descriptor: int

    @property
    def view(self) -> str:
        """Where this process finds the two together, as commands do."""
        return f"/proc/self/fd/{self.descriptor}"

    def is_removal(self, mode: int) -> bool:
        """Says whether an entry in `changes` only marks the layer's as removed."""
        return stat.S_ISCHR(mode)

    def replaces(self, path: str, mode: int) -> bool:
        """Says whether an entry in `changes` hides all that the layer has beneath its path."""
        with suppress(OSError):
            return not stat.S_ISDIR(mode) or os.getxattr(f"{self.changes}/{path}", "user.overlay.opaque") == b"y"
        return False

    def original_of(self, folder: Path) -> tuple[Path, set[str]] | None:
        """Returns the layer's copy of a folder and the names in it that have changed, unless it was replaced."""
        changed = set[str]()
        try:
            with suppress(FileNotFoundError):
                for step in (*folder.parents[-2::-1], folder):
                    if self.replaces(str(step), (self.changes / step).lstat().st_mode):
                        return None
                changed.update(os.listdir(self.changes / folder))
        except OSError:
            return None
        return self.layer.folder / folder, changed


@asynccontextmanager
async def shared_layer(key: Hashable, files: Callable[[], Files], dated_ns: int) -> AsyncIterator[Layer | None]:
    """Yields the layer for a key, which the first call writes, or None if that fails."""
    key = workspaces().folder, key, dated_ns
    with _lock:
        layer = _layers.pop(key, None)
        if not layer or (layer.written.done() and layer.written.result() and not layer.folder.exists()):
            layer = Layer(workspaces().new_folder(), dated_ns)
            layer.written.set_running_or_notify_cancel()  # so that no waiter can cancel it
            threading.Thread(target=_write, args=(layer, files), daemon=True).start()
        _layers[key] = layer
        layer.users += 1
    try:
        yield layer if await asyncio.wrap_future(layer.written) else None
    finally:
        with _lock:
            layer.users -= 1
            unused = [key for key, each in _layers.items() if not each.users and each.written.done()]
            dropped = [_layers.pop(key) for key in unused[:-_MOST_UNUSED]]
        for each in dropped:
            await workspaces().remove(each.folder)


def _write(layer: Layer, files: Callable[[], Files]) -> None:
    try:
        layer.folder.mkdir()
        # Without such attributes, an overlay cannot make a folder where one of the layer's was removed.
        os.setxattr(layer.folder, "user.probe", b"")
        os.removexattr(layer.folder, "user.probe")
        times, folders = (layer.dated_ns, layer.dated_ns), set[str]()
        for path, (content, executable) in files().items():
            names = path.split("/")
            if not {"", ".", ".."}.isdisjoint(names):
                raise OSError(errno.EINVAL, "Not a usable path", path)
            for folder in ("/".join(names[:depth]) for depth in range(1, len(names))):
                if folder not in folders:
                    os.mkdir(f"{layer.folder}/{folder}")
                    folders.add(folder)
            with open(f"{layer.folder}/{path}", "xb") as file:
                file.write(content)
                if executable:
                    os.fchmod(file.fileno(), 0o755)
            os.utime(file.name, ns=times)
        for folder in folders:
            os.utime(f"{layer.folder}/{folder}", ns=times)
    except Exception:  # each sandbox then gets a copy, and reports what is wrong
        layer.written.set_result(False)
    else:
        layer.written.set_result(True)
