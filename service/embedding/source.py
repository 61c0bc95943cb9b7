"""From `SOFTMAX_EMBEDDER` to an embedder. Nothing but `find_source` touches the network."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, get_args

from service.embedding.pretrained import Pooling, Pretrained, Recipe
from service.errors import Unavailable

_NETWORKS = "onnx/model.onnx", "model.onnx"
_TOKENIZER, _TOKENIZER_SETTINGS = "tokenizer.json", "tokenizer_config.json"
_SENTENCES, _POOLING = "sentence_bert_config.json", "1_Pooling/config.json"
_FILES = [*_NETWORKS, _TOKENIZER, _TOKENIZER_SETTINGS, _SENTENCES, _POOLING]
_USUAL_TOKENS, _NO_LIMIT = 512, 10**9  # transformers writes 1e30 for a limit that it does not know


@dataclass(frozen=True)
class Source:
    """A folder that is laid out as a sentence-transformers model with an ONNX export."""

    name: str
    folder: Path

    def read(self) -> Pretrained:
        found = [path for name in _NETWORKS if (path := self.folder / name).is_file()]
        if not found:
            raise FileNotFoundError(f"it has no {' or '.join(_NETWORKS)}")
        files = [path.read_bytes() for path in (found[0], self.folder / _TOKENIZER)]
        network, tokenizer = (sha256(data).hexdigest() for data in files)
        recipe = Recipe(
            name=self.name,
            network=network,
            tokenizer=tokenizer,
            pooling=self._pooling(),
            max_tokens=self._max_tokens(),
            lowercase=self._settings(_SENTENCES).get("do_lower_case", False),
        )
        return Pretrained(recipe, dict(zip((network, tokenizer), files, strict=True)))

    def _pooling(self) -> Any:
        settings = self._settings(_POOLING)
        flags = [key for key, is_on in settings.items() if key.startswith("pooling_") and is_on]
        names = [key.removeprefix("pooling_mode_").split("_token")[0] for key in flags]
        pooling = settings.get("pooling_mode") or " and ".join(names) or "mean"
        if pooling not in get_args(Pooling):
            raise ValueError(f"it pools by {pooling}, not by {', '.join(get_args(Pooling))}")
        return pooling

    def _max_tokens(self) -> int:
        limits = (
            self._settings(_SENTENCES).get("max_seq_length"),
            (self._settings(_TOKENIZER).get("truncation") or {}).get("max_length"),
            self._settings(_TOKENIZER_SETTINGS).get("model_max_length"),
        )
        return next((limit for limit in limits if limit and limit < _NO_LIMIT), _USUAL_TOKENS)

    def _settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        settings: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        return settings


@cache
def read_source(source: Source) -> Pretrained:
    """For a trainer, which keeps it loaded from one job to the next."""
    with _as_refusal(source.name):
        return source.read().shared()


@cache
def find_source(setting: str) -> Source:
    """A folder, or else a name on Hugging Face. It is tried, so that a fault shows at start-up."""
    with _as_refusal(setting):
        if (folder := Path(setting).expanduser()).is_dir():
            source = Source(folder.resolve().name, folder.resolve())
        else:
            source = Source(setting, _download(setting))
        embedder = source.read()
        embedder.embed(["word " * embedder.recipe.max_tokens])
    return source


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():  # it is the log
        disable_progress_bars()
    return Path(snapshot_download(name, allow_patterns=_FILES))


@contextmanager
def _as_refusal(setting: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # three libraries, whose errors share no base
        raise Unavailable(
            f"SOFTMAX_EMBEDDER: {setting!r} is no usable folder or Hugging Face model: {error}",
            "embedder_unavailable",
        ) from error
