"""An embedder as data: two files and a recipe, which together decide each text's vector."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias
from weakref import WeakValueDictionary

from pydantic import BaseModel, PositiveInt

from model_core.arrays import Matrix
from service.errors import Unavailable

if TYPE_CHECKING:
    from service.embedding.network import Network

Pooling: TypeAlias = Literal["mean", "cls", "max", "lasttoken"]

_loading = threading.Lock()
_shared: "WeakValueDictionary[Recipe, Pretrained]" = WeakValueDictionary()


class Recipe(BaseModel, frozen=True):
    name: str
    network: str  # SHA-256 of the ONNX file
    tokenizer: str  # SHA-256 of tokenizer.json
    pooling: Pooling
    max_tokens: PositiveInt
    lowercase: bool


@dataclass(eq=False)
class Pretrained:
    recipe: Recipe
    files: dict[str, bytes]  # by checksum
    _network: "Network | None" = None

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def width(self) -> int:
        return (self._network or self._load()).width

    def shared(self) -> "Pretrained":
        """The one copy that all the versions in this process use, for as long as any does."""
        return _shared.setdefault(self.recipe, self)

    def embed(self, texts: list[str], on_done: Callable[[int], None] = lambda n: None) -> Matrix:
        return (self._network or self._load()).embed(texts, on_done)

    def __reduce__(self) -> tuple[object, ...]:
        return Pretrained, (self.recipe, self.files)  # a loaded network cannot leave its process

    def _load(self) -> "Network":
        try:
            from service.embedding.network import Network
        except ImportError:
            raise Unavailable(
                "Embedding needs the extra `embed`. Install softmax-service[embed].",
                "embedder_unavailable",
            ) from None
        recipe, files = self.recipe, self.files
        with _loading:
            self._network = self._network or Network(
                files[recipe.network],
                files[recipe.tokenizer],
                recipe.pooling,
                recipe.max_tokens,
                lowercase=recipe.lowercase,
            )
        return self._network
