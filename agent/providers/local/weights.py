# pyright: reportMissingImports=false
"""From a hub name, a folder or a file to the GGUF file that llama.cpp loads."""

import hashlib
import logging
import re
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import WeakFileLock
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

from .conversion import SHARDS, Checkpoint

logger = logging.getLogger(__name__)

_DESCRIPTIONS = ("config.json", "tokenizer*.json", "*.jinja")
_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}$")
_CONVERSION = 1
"""Raise it when the converter's output changes, so that older files are not reused."""


def find_weights(source: str) -> Path:
    """`source` may end in `:Q4_K_M`, or any other part of a file's name, to choose among GGUF files."""
    name, _, choice = source.partition(":")
    folder = Path(name).expanduser()
    if folder.is_file():
        return folder
    label, from_hub = folder.resolve().name, not folder.is_dir()
    wanted = choice or ("Q8_0" if from_hub else "")
    if from_hub:
        folder = _download(name, [f"*{_in_any_case(wanted)}*.gguf", *_DESCRIPTIONS])
    if weights := _gguf_in(folder, wanted):
        return weights
    if choice:
        raise MeasurementError(Cause.UNKNOWN_MODEL, f"it has no GGUF file with {choice} in its name.")
    checkpoint = Checkpoint(folder)  # refuses before the large download
    if from_hub:
        _download(name, [SHARDS], revision=folder.name)
    return _converted(checkpoint, label)


def _download(name: str, patterns: list[str], revision: str | None = None) -> Path:
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns, revision=revision))
    except Exception as error:  # the hub's client passes on those of its HTTP library
        reason: Any = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
        said = str(reason).strip().partition("\n")[0].rstrip(".")
        refused = isinstance(reason, HfHubHTTPError) and reason.response.status_code in (401, 403, 404)
        if refused or isinstance(reason, HFValidationError):
            advice = "Check the name; a gated model needs HF_TOKEN."
            raise MeasurementError(Cause.UNKNOWN_MODEL, f"no such folder or hub model ({said}). {advice}") from None
        raise MeasurementError(
            Cause.NETWORK, f"the download failed ({said}). Check the connection and run again."
        ) from None


def _in_any_case(text: str) -> str:
    return "".join(f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else letter for letter in text)


def _gguf_in(folder: Path, choice: str) -> Path | None:
    found = sorted(
        path
        for path in folder.rglob("*.gguf")
        if choice.lower() in path.name.lower() and "mmproj" not in path.name and not _LATER_SHARD.search(path.stem)
    )
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise MeasurementError(Cause.UNKNOWN_MODEL, f"it holds {names}. End the model's name with :FILE to choose one.")
    return found[0] if found else None


def _converted(checkpoint: Checkpoint, label: str) -> Path:
    """The file's name is the version that the server reports, so it follows the checkpoint's content."""
    digest = hashlib.sha256(str(_CONVERSION).encode())
    for path in sorted(checkpoint.folder.iterdir()):
        if path.match(SHARDS):  # too large to hash at each start
            digest.update(f"{path.resolve().name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        elif any(map(path.match, _DESCRIPTIONS)):
            digest.update(path.read_bytes())
    target = (
        huggingface_hub.cached_assets_path("skilltrial", "models", "gguf")
        / f"{label}-Q8_0-{digest.hexdigest()[:12]}.gguf"
    )
    with WeakFileLock(target.with_suffix(".lock")):
        if not target.exists():
            logger.warning("Converting %s to 8 bits, once, into %s", label, target)
            partial = target.with_suffix(".partial")
            checkpoint.write_gguf(partial)
            partial.replace(target)
    return target
