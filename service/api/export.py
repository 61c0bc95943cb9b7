"""A version as a file that runs without this service."""

import json
from importlib.util import find_spec

import numpy as np

from model_core.table import Column
from service.api.models import options_and_version
from service.api.parameters import Options
from service.columns import Layout, cells, gaps, parse
from service.errors import Conflict
from service.formats import RawTable, ReadOptions, Upload
from service.registry import Version
from service.server.exchange import Reply
from service.server.replies import file_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")

ONNX = b"application/octet-stream"
RESPELT_LEVELS = 1000  # a category with more knows each by one spelling, to keep the file small


@router.work("GET", "/models/{model}/versions/{version}/onnx", reply=None, also=[ONNX])
def get_onnx(upload: Upload, call: Call, place: Place) -> Reply:
    """An ONNX file, with an input for each column, or `X`, and the output `probabilities`."""
    _, version = options_and_version(call, place, Options)
    model = version.model
    place.admit(reply_values=0, effort=LOOP_EFFORT + model.weights.size // 10 + len(model.weights))
    if not find_spec("onnx"):
        message = "Exporting needs an extra: pip install 'softmax-service[onnx]'."
        raise Conflict(message, "extra_missing")
    from model_core.export.onnx import to_onnx

    numbers_for_gaps = (
        pair for pair in version.layout.gaps.items() if pair[0] in model.schema.spans
    )
    about = {"model": version.name, "version": str(version.number)}
    file = to_onnx(
        model.schema,
        model.encoders,
        model.weights,
        positions=version.layout.positions,
        spellings=_spellings(version),
        gaps={name: gaps.as_numbers(words) for name, words in numbers_for_gaps},
        metadata=about | {"classes": json.dumps(model.classes)},
    )
    return file_reply(version, file, ONNX)


def _spellings(version: Version) -> dict[str, dict[str, str]]:
    """ONNX can only look a string up, so it gets what the reader makes of the likely ones."""
    found, layout = {}, version.layout
    for encoder, _ in version.model.encoders.parts:
        for name, learnt in encoder.inputs().items():
            if "levels" in learnt:
                found[name] = _as_read(_likely(learnt["levels"], layout, name), layout, name)
    return found


def _likely(levels: list[str], layout: Layout, name: str) -> list[str]:
    aliases = layout.aliases.get(name, {})
    texts = {*cells.NEVER_VALUES, *layout.gaps.get(name, ())}
    texts |= {text for text, level in aliases.items() if not level}
    if len(levels) <= RESPELT_LEVELS:
        for text in (*levels, *aliases):
            texts |= {text, text.lower(), text.upper(), text.title(), text.capitalize()}
        texts |= {f"{text}.0" for text in texts if text.lstrip("-").isdecimal()}
        texts |= {padded for text in texts for padded in (f" {text}", f"{text} ")}
    return sorted(texts)


def _as_read(texts: list[str], layout: Layout, name: str) -> dict[str, str]:
    alone = Layout(columns=[Column(name, "category")], aliases=layout.aliases, gaps=layout.gaps)
    table = parse(RawTable({name: texts}), alone, ReadOptions(), absent="error", model="")
    read = table.categories[name]
    return dict(zip(texts, np.array([*read.levels, ""], object)[read.codes], strict=True))
