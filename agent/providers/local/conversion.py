# pyright: reportMissingImports=false
"""Safetensors to 8-bit GGUF, for the small families that people try first.

llama.cpp's own converter is no package and needs PyTorch. A model that is converted wrongly still writes text, so
whatever is not recognised here is refused.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from skilltrial.causes import Cause
from skilltrial.errors import MeasurementError

SHARDS = "model*.safetensors"

_ARCHITECTURES = {"LlamaForCausalLM": "LLAMA", "Qwen2ForCausalLM": "QWEN2", "Qwen3ForCausalLM": "QWEN3"}
_QWEN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_FLOATS = {"F32": np.float32, "F16": np.float16}
_EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


class Checkpoint:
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
        shards = sorted(self.folder.glob(SHARDS))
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
        """For Llama, llama.cpp rotates neighbouring rows of a head, where transformers pairs its two halves."""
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
    """llama.cpp's name for the rule that cuts text into words before they are merged."""
    match (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers"):
        case [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel", "add_prefix_space": False}]:
            return "smollm"
        case [{"type": "Split", "pattern": {"Regex": pattern}}, {"type": "ByteLevel"}] if pattern == _QWEN_SPLIT:
            return "qwen2"
    raise _unsupported("its tokenizer is not converted here")


def _unsupported(why: str) -> MeasurementError:
    return MeasurementError(Cause.UNSUPPORTED_MODEL, f"{why}. Name a GGUF build, as in local/OWNER/NAME-GGUF:Q4_K_M.")
