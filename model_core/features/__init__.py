"""Encoders: from typed columns to the features that θ weighs."""

from model_core.features.encoders import Encoders

__all__ = ["Encoders"]
