"""A version as a file that runs without this service."""

import json
from importlib.util import find_spec

from service.api.models import named_version
from service.api.parameters import Options
from service.columns import cells, spellings
from service.errors import Conflict
from service.formats import Upload
from service.registry import Version
from service.server.exchange import Reply
from service.server.query import from_query
from service.server.replies import file_reply
from service.server.routing import Router
from service.server.scheduler import LOOP_EFFORT, Call, Place

router = Router("Models")

ONNX = b"application/octet-stream"
RESPELT_LEVELS = 1000  # a category with more knows each by one spelling, to keep the file small


@router.work("GET", "/models/{model}/versions/{version}/onnx", reply=None, also=[ONNX])
def get_onnx(upload: Upload, call: Call, place: Place) -> Reply:
    """An ONNX file, with an input for each column, or `X`, and the output `probabilities`."""
    from_query(Options, call.query)
    version = named_version(call, place)
    model = version.model
    place.admit(reply_values=0, effort=LOOP_EFFORT + model.weights.size // 10 + len(model.weights))
    if not find_spec("onnx"):
        message = "Exporting needs an extra: pip install 'softmax-service[onnx]'."
        raise Conflict(message, "extra_missing")
    from model_core.export.onnx import to_onnx

    about = {"model": version.name, "version": str(version.number)}
    file = to_onnx(
        model.schema,
        model.encoders,
        model.weights,
        positions=version.layout.positions,
        spellings=_spellings(version),
        metadata=about | {"classes": json.dumps(model.classes)},
    )
    return file_reply(version, file, ONNX)


def _spellings(version: Version) -> dict[str, dict[str, str]]:
    """ONNX can only look a string up, so it gets what the reader makes of the likely ones."""
    found = {}
    for encoder, _ in version.model.encoders.parts:
        for column, learnt in encoder.inputs().items():
            if "levels" not in learnt:
                continue
            aliases, texts = version.layout.aliases.get(column, {}), set(cells.NEVER_VALUES)
            texts |= {text for text, level in aliases.items() if not level}
            if len(learnt["levels"]) <= RESPELT_LEVELS:
                for text in (*learnt["levels"], *aliases):
                    texts |= {text, text.lower(), text.upper(), text.title(), text.capitalize()}
                    texts |= {f"{text}.0"} if text.lstrip("-").isdecimal() else set()
                texts |= {padded for text in texts for padded in (f" {text}", f"{text} ")}
            found[column] = {
                text: spellings.respell(cells.read_level(text) or "", aliases)
                for text in sorted(texts)
            }
    return found
