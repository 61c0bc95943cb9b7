"""The operator's pretrained embedder: where it comes from, what is kept of it, and running it."""

from os import PathLike, fspath

from service.embedding.pretrained import Pretrained, Recipe
from service.embedding.source import Source, find_source, read_source

__all__ = ["Pretrained", "Recipe", "Source", "find_source", "load_embedder", "read_source"]


def load_embedder(name_or_folder: str | PathLike[str]) -> Pretrained:
    """For `SoftmaxClassifier(embedder=…)`. A name is downloaded from Hugging Face."""
    return find_source(fspath(name_or_folder)).read().shared()
