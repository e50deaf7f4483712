"""A pretrained network, run by Hugging Face's transformers: finding its files, loading it safely, and embedding."""

import functools
import hashlib
import itertools
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from pujax import checks

_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]  # settings, weights and vocabularies: no code and no pickle
_UNSAFE_SETTINGS = ("transformers_weights", "quantization_config")  # they can name a pickle, or fetch a kernel
_UNUSED_WEIGHTS = "pooler|decoder|mask_token"  # a file may lack these, because no embedding passes through them
_FOLDER_MARK = "sha256:"  # begins a folder's revision, where a hub's is a commit
_MOST_TOKENS = 512  # of a text: attention's cost grows with the square, and few encoders were trained on more
_BATCH_ROWS = {False: 4, True: 256}  # by whether there is an accelerator; a CPU's activations then stay in cache
_LONG_TEXT, _MOST_SHORT_TEXTS = 1200, 8  # characters; up to this many shorter texts take one's place in a batch
_REMEMBERED_BYTES = 2**28


def fetch(name: str) -> tuple[str, str]:
    """The name to record and the revision of a folder, or of a hub's model, which this alone may download."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.resolve()), _digest(folder)
    if name.startswith((".", "~")) or name.count("/") > 1 or folder.is_absolute() or folder.exists():
        raise ValueError(f"pretrained must be a hub name or a folder, and there is no folder {name!r}")
    hub = checks.extra("huggingface_hub", "pretrained")
    try:
        return name, Path(hub.snapshot_download(name, allow_patterns=_FILES)).name
    except (OSError, ValueError) as error:
        raise ValueError(f"pretrained={name!r} is not a folder, and the hub did not give it: {error}") from error


@functools.lru_cache(maxsize=1)
def load(name: str, revision: str) -> "Frozen":
    """From this machine's files alone, so that a saved model cannot start a download."""
    if revision.startswith(_FOLDER_MARK):
        for folder in Path(name), Path(Path(name).name):
            if folder.is_dir() and _digest(folder) == revision:
                return Frozen(folder)
        raise ValueError(
            f"the model needs its encoder's folder, {name}, which is missing or has changed; "
            "put it back, or copy it into the current folder"
        )
    hub = checks.extra("huggingface_hub", "pretrained")
    try:
        folder = hub.snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True)
    except OSError as error:
        command = f"hf download {name} --revision {revision}"
        raise ValueError(f"the model's encoder is not on this machine; to get it, run: {command}") from error
    return Frozen(Path(folder))


class Frozen:
    """An encoder of texts or of images. It remembers recent embeddings, so a row that comes again costs nothing."""

    def __init__(self, folder: Path) -> None:
        self._torch, transformers = (checks.extra(name, "pretrained") for name in ("torch", "transformers"))
        _check_files(folder)
        safely = {"local_files_only": True, "trust_remote_code": False}
        with _hushed(transformers.logging):
            config = transformers.AutoConfig.from_pretrained(folder, **safely)
            config._attn_implementation = config._experts_implementation = None  # a file's choice may be a hub's code
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                config=config,
                use_safetensors=True,
                output_loading_info=True,
                dtype=self._torch.float32,
                **safely,
            )
        if missing := sorted(name for name in report["missing_keys"] if not re.search(_UNUSED_WEIGHTS, name)):
            raise ValueError(f"{folder} lacks {len(missing)} of its model's weights, such as {missing[0]}")
        self._device = self._torch.accelerator.current_accelerator(check_available=True)
        model = (model.get_encoder() if config.is_encoder_decoder else model).to(self._device).eval()
        if self._device is None and self._torch.backends.mkldnn.is_available():
            _multiply_by_onednn(self._torch, model)
        # A model of both, such as CLIP, has a tower for each.
        self._towers = {
            kind: getattr(model, part, model) for kind, part in (("text", "text_model"), ("image", "vision_model"))
        }
        self._readers: dict[str, Any] = {}
        if any(folder.glob("*processor_config.json")):
            self._readers["image"] = transformers.AutoImageProcessor.from_pretrained(folder, **safely)
        if self._towers["text"].main_input_name == "input_ids":
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="right", **safely)
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            self._readers["text"] = tokenizer
        positions = getattr(config.get_text_config(), "max_position_embeddings", None) or _MOST_TOKENS
        self._most_tokens = min(_MOST_TOKENS, positions)
        pooling = _settings(folder / "1_Pooling" / "config.json")  # as sentence-transformers records it
        self._first_token = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        self._remembered: dict[bytes, np.ndarray] = {}

    @property
    def reads(self) -> list[str]:
        """Which of "text" and "image" it takes."""
        return list(self._readers)

    def embed(self, kind: str, items: Any) -> np.ndarray:
        """A vector for each text, or for each image, which is a path or uint8 pixels shaped (height, width, 3)."""
        keys = [_key(item) for item in items]
        found = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = {key: place for place, key in enumerate(keys) if key not in found}
        # Texts of like length share a batch, so that little of it is padding.
        order = sorted(new, key=lambda key: -len(items[new[key]])) if kind == "text" else list(new)
        sizes = [len(items[new[key]]) / _LONG_TEXT if kind == "text" else 1 for key in order]
        batch_of = np.cumsum(np.clip(sizes, 1 / _MOST_SHORT_TEXTS, 1)) // _BATCH_ROWS[self._device is not None]
        batches = [
            [key for key, _ in own] for _, own in itertools.groupby(zip(order, batch_of, strict=True), itemgetter(1))
        ]
        with self._torch.inference_mode():
            for batch in _with_progress(batches, f"Encoding {len(order):,} {kind}s"):
                vectors = (self._texts if kind == "text" else self._images)([items[new[key]] for key in batch])
                found.update(zip(batch, vectors.cpu().numpy(), strict=True))
        out = np.stack([found[key] for key in keys])
        room = _REMEMBERED_BYTES // out[0].nbytes
        self._remembered |= found
        if len(self._remembered) > room:
            self._remembered = dict(list(self._remembered.items())[-room:])
        return out

    def _texts(self, texts: list[str]) -> Any:
        """The mean of the tokens' states, unless the encoder was trained to use the first."""
        tokenizer = self._readers["text"]
        most = min(self._most_tokens, tokenizer.model_max_length)
        tokens = tokenizer([text or " " for text in texts], padding=True, truncation=True, max_length=most)
        ids, mask = (
            self._torch.from_numpy(np.array(tokens[name])).to(self._device) for name in ("input_ids", "attention_mask")
        )
        states = self._towers["text"](input_ids=ids, attention_mask=mask).last_hidden_state
        if self._first_token:
            return states[:, 0].clone()
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)

    def _images(self, images: list[Any]) -> Any:
        """A transformer's first token beside the mean of its others, or the mean of a convolutional net's last map."""
        if isinstance(images[0], Path):
            with ThreadPoolExecutor() as pool:
                images = list(pool.map(_opened, images))
        reader = self._readers["image"]
        placing = {"device": self._device} if hasattr(reader, "resample") and self._device else {}
        pixels = reader(images, input_data_format="channels_last", return_tensors="pt", **placing)["pixel_values"]
        states = self._towers["image"](pixel_values=pixels.to(self._device)).last_hidden_state
        return states.mean((2, 3)) if states.ndim == 4 else self._torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)


def _multiply_by_onednn(torch: Any, model: Any) -> None:
    """PyTorch's usual library leaves half of an AMD core idle. This is the product that `torch.compile` would use."""

    def forward(layer: Any, x: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, layer.weight, layer.bias, "none", [], "")

    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = functools.partial(forward, layer)


def _check_files(folder: Path) -> None:
    if not (folder / "config.json").exists():
        raise ValueError(f"{folder} has no config.json, so it is not a model that transformers saved")
    shards = _settings(folder / "model.safetensors.index.json").get("weight_map", {}).values()
    if not any(folder.glob("*.safetensors")) or not all(shard.endswith(".safetensors") for shard in shards):
        raise ValueError(f"{folder} must hold its weights as safetensors, because loading a pickle can run code")
    if unsafe := [name for name in _UNSAFE_SETTINGS if name in _settings(folder / "config.json")]:
        raise ValueError(f"{folder} sets {unsafe[0]}, which could make loading run code; use a plain copy of the model")


def _settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for pattern in (*_FILES, "1_Pooling/*.json") for path in folder.glob(pattern)):
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return _FOLDER_MARK + whole.hexdigest()


def _key(item: str | Path | np.ndarray) -> bytes:
    if isinstance(item, Path):
        content = b"file" + item.read_bytes()
    else:
        content = (
            b"text" + item.encode(errors="replace") if isinstance(item, str) else b"%a" % (item.shape,) + item.tobytes()
        )
    return hashlib.sha256(content).digest()


def _opened(path: Path) -> np.ndarray:
    image, operations = (checks.extra(f"PIL.{name}", "pretrained") for name in ("Image", "ImageOps"))
    try:
        with image.open(path) as file:
            return np.array(operations.exif_transpose(file).convert("RGB"))
    except OSError as error:
        raise ValueError(f"cannot read the image {path}: {error}") from None


def _with_progress(batches: list[Any], description: str) -> Any:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return track(batches, description, console=console, transient=True) if watched and len(batches) > 1 else batches


@contextmanager
def _hushed(logging: Any) -> Iterator[None]:
    """Loading reports each weight of a head that is left unused."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
