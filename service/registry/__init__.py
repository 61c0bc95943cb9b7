"""Versions, the live pointer and the cache of loaded models, over a small store."""

from service.registry.log import ModelState
from service.registry.manifest import Draft, Version
from service.registry.registry import Registry
from service.registry.report import TrainingReport, VersionReport
from service.registry.serving import WouldBlock

__all__ = [
    "Draft",
    "ModelState",
    "Registry",
    "TrainingReport",
    "Version",
    "VersionReport",
    "WouldBlock",
]
