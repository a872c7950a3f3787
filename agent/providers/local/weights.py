# pyright: reportMissingImports=false
"""Gets the GGUF file that llama.cpp loads, from a hub name, a folder or a file, and converts the weights if need be."""

import hashlib
import json
import logging
import re
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy as np
from gguf.utility import SafetensorsLocal
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import WeakFileLock
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

logger = logging.getLogger(__name__)
_SHARDS = "model*.safetensors"
_METADATA_FILES = ("config.json", "tokenizer*.json", "*.jinja")
_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}$")
_CONVERTER_VERSION = 1
"""Raise it when the converter's output changes, so that older files are not reused."""


def find_weights(source: str) -> Path:
    """Returns the path of a model's GGUF file, after any download and conversion.

    `source` may end in `:Q4_K_M`, or any other part of a file's name, to choose among GGUF files.
    """
    name, _, choice = source.partition(":")
    folder = Path(name).expanduser()
    if folder.is_file():
        return folder
    label, from_hub = folder.resolve().name, not folder.is_dir()
    wanted = choice or ("Q8_0" if from_hub else "")
    if from_hub:
        folder = _download(name, [f"*{_in_any_case(wanted)}*.gguf", *_METADATA_FILES])
    if weights := _gguf_in(folder, wanted):
        return weights
    if choice:
        raise MeasurementError(Cause.UNKNOWN_MODEL, f"it has no GGUF file with {choice} in its name.")
    checkpoint = _Checkpoint(folder)  # refuses before the large download
    if from_hub:
        _download(name, [_SHARDS], revision=folder.name)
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


def _converted(checkpoint: "_Checkpoint", label: str) -> Path:
    """Returns the checkpoint as a GGUF file, from the cache if it is there.

    The file's name is the version that the server reports, so it follows the checkpoint's content.
    """
    digest = hashlib.sha256(str(_CONVERTER_VERSION).encode())
    for path in sorted(checkpoint.folder.iterdir()):
        if path.match(_SHARDS):  # too large to hash at each start
            digest.update(f"{path.resolve().name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        elif any(map(path.match, _METADATA_FILES)):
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


# Converting safetensors to GGUF


_ARCHITECTURES = {"LlamaForCausalLM": "LLAMA", "Qwen2ForCausalLM": "QWEN2", "Qwen3ForCausalLM": "QWEN3"}
_QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_FLOATS = {"F32": np.float32, "F16": np.float16}
_EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


class _Checkpoint:
    """Converts safetensors to 8-bit GGUF, for the small families that people try first.

    llama.cpp's own converter is no package and needs PyTorch. A model that is converted wrongly still writes text, so
    whatever is not recognised here is refused.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._config = self._read("config.json")
        self._architecture = _ARCHITECTURES.get(next(iter(self._config.get("architectures") or ()), ""))
        self._rope = self._config.get("rope_parameters") or self._config.get("rope_scaling") or {}
        if self._architecture is None or self._config.get("hidden_act", "silu") != "silu":
            raise _unsupported(f"its architecture, {self._config.get('architectures')}, is not converted here")
        if self._rope.get("rope_type", self._rope.get("type", "default")) != "default":
            raise _unsupported("its position scaling is not converted here")
        if self._config.get("quantization_config") or self._config.get("use_sliding_window"):
            raise _unsupported("quantised and sliding-window checkpoints are not converted here")
        self._tokenizer = self._read("tokenizer.json")
        self._splitter = _splitter_of(self._tokenizer)

    def write_gguf(self, target: Path) -> None:
        architecture = gguf.MODEL_ARCH[self._architecture]
        writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
        try:
            self._add_shape(writer)
            self._add_vocabulary(writer)
            self._add_tensors(writer, gguf.get_tensor_name_map(architecture, self._config["num_hidden_layers"]))
        except (KeyError, ValueError) as error:
            raise _unsupported(f"its files are incomplete or damaged ({error})") from None
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (OSError, ValueError):
            raise _unsupported(f"it has no Q8_0 GGUF file, and no readable {name}") from None

    def _add_shape(self, writer: Any) -> None:
        config = self._config
        heads = config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(heads)
        writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_rope_freq_base((config | self._rope)["rope_theta"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    def _add_vocabulary(self, writer: Any) -> None:
        kinds = gguf.TokenType
        tokens = {number: (f"[unused{number}]", kinds.UNUSED) for number in range(self._config["vocab_size"])}
        tokens |= {number: (text, kinds.NORMAL) for text, number in self._tokenizer["model"]["vocab"].items()}
        for added in self._tokenizer["added_tokens"]:
            tokens[added["id"]] = added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        special = gguf.SpecialVocab(self.folder, load_merges=True)
        if special.chat_template is None:
            raise MeasurementError(
                Cause.UNSUPPORTED_MODEL, "it has no chat template. Use its instruction-tuned version."
            )
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self._splitter)
        writer.add_token_list([text for text, _ in tokens.values()])
        writer.add_token_types([kind for _, kind in tokens.values()])
        special.add_to_gguf(writer, quiet=True)

    def _add_tensors(self, writer: Any, names: Any) -> None:
        shards = sorted(self.folder.glob(_SHARDS))
        if not shards:
            raise _unsupported("it has no model.safetensors")
        for shard in shards:
            for name, tensor in SafetensorsLocal(shard).tensors.items():
                target = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if target is None:
                    raise _unsupported(f"its tensor {name} is not converted here")
                values = self._rotary_order(name, _as_floats(tensor))
                if values.ndim == 2:
                    writer.add_tensor(target, gguf.quantize(values, _EIGHT_BITS), raw_dtype=_EIGHT_BITS)
                else:
                    writer.add_tensor(target, values)

    def _rotary_order(self, name: str, values: np.ndarray) -> np.ndarray:
        """Reorders the rows of Llama's query and key projections for llama.cpp.

        llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves.
        """
        projection = name.split(".")[-2]
        if self._architecture != "LLAMA" or projection not in ("q_proj", "k_proj"):
            return values
        shared = projection == "k_proj" and self._config.get("num_key_value_heads")
        heads = shared or self._config["num_attention_heads"]
        return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)


def _as_floats(tensor: Any) -> np.ndarray:
    raw = np.asarray(tensor.mmap_bytes())
    if tensor.dtype == "BF16":
        return gguf.dequantize(raw.reshape(*tensor.shape[:-1], -1), gguf.GGMLQuantizationType.BF16)
    return raw.view(_FLOATS[tensor.dtype]).astype(np.float32).reshape(tensor.shape)


def _splitter_of(tokenizer: dict[str, Any]) -> str:
    """Returns llama.cpp's name for the rule that cuts text into words before they are merged."""
    match (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers"):
        case [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel", "add_prefix_space": False}]:
            return "smollm"
        case [{"type": "Split", "pattern": {"Regex": pattern}}, {"type": "ByteLevel"}] if pattern == _QWEN_SPLIT:
            return "qwen2"
    raise _unsupported("its tokenizer is not converted here")


def _unsupported(why: str) -> MeasurementError:
    return MeasurementError(Cause.UNSUPPORTED_MODEL, f"{why}. Name a GGUF build, as in local/OWNER/NAME-GGUF:Q4_K_M.")
