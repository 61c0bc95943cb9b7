"""The operator's pretrained embedder: where it comes from, what is kept of it, and running it."""

from service.embedding.pretrained import Pretrained, Recipe
from service.embedding.source import Source, find_source

__all__ = ["Pretrained", "Recipe", "Source", "find_source"]
