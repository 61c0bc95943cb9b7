"""The Open Inference Protocol (KServe's V2, Triton's HTTP API), over the path of `/predict`."""

from importlib import metadata
from typing import Any

import numpy as np
from pydantic import BaseModel

from model_core.table import Column
from service.api import examples, tensors
from service.api.models import Name, Number
from service.api.parameters import Options, VersionOptions
from service.api.scoring import every_class, score
from service.api.tensors import InferenceRequest, Output, Tensor, WantedOutput
from service.formats import Upload, decompress
from service.registry import Registry
from service.server.exchange import Reply
from service.server.openapi import json_body, object_of
from service.server.query import from_query, validate
from service.server.routing import Router
from service.server.scheduler import Call, Place
from service.server.services import Running

router = Router("Open Inference Protocol")

MODEL, VERSION = "/v2/models/{model}", "/v2/models/{model}/versions/{version}"
BINARY = b"application/octet-stream"
LABEL_TYPES = {str: "BYTES", int: "INT64", bool: "BOOL"}
ALL_OUTPUTS = [
    WantedOutput(name="predict"),
    WantedOutput(name="predict_proba"),
    WantedOutput(name="classes"),
]


class ServerMetadata(BaseModel):
    name: str = "softmax-service"
    version: str = metadata.version("softmax-service")
    extensions: list[str] = ["binary_tensor_data"]


class TensorMetadata(BaseModel):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "softmax_npz"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool = True


class InferenceReply(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str]
    outputs: list[Tensor]


INFERENCE: dict[str, Any] = {
    "body": json_body(object_of(InferenceRequest), examples=examples.TENSORS),
    "reply": InferenceReply,
    "also": [BINARY],
    "at_once": True,
}


@router.work("POST", f"{MODEL}/infer", **INFERENCE)
def infer(upload: Upload, call: Call, place: Place) -> Reply:
    """Predict from tensors, JSON or binary. `parameters` may hold `version` and `absent`."""
    from_query(Options, call.query)
    body = decompress(upload, place.room(call))
    request, arrays = call.once(tensors.read_request, body, call.fields.get(tensors.HEADER))
    parameters = request.parameters or {}
    given: dict[str, Any] = {
        name: parameters[name] for name in ("version", "absent") if name in parameters
    }
    options = validate(VersionOptions, {**given, **call.path})
    version = place.load(options.model, options.version)
    classes, wanted = version.model.classes, request.outputs or ALL_OUTPUTS
    numbers = len(classes) * sum(output.name == "predict_proba" for output in wanted)
    rows = tensors.as_rows(arrays, version.layout)
    keep = every_class if numbers else lambda probabilities: ()
    scores = score(rows, version, options, place, keep, numbers=numbers, labels=1)

    notices, label_type = scores.notices, LABEL_TYPES[type(classes[0])]
    labels = np.array(classes, dtype=tensors.DTYPES.get(label_type, object))
    values = {
        "predict": (label_type, labels[scores.winners]),
        "predict_proba": ("FP64", scores.kept[0] if numbers else np.empty(0)),
        "classes": (label_type, labels),
    }
    binary = parameters.get("binary_data_output")
    outputs = [
        Output(o.name, *values[o.name], (o.parameters or {}).get("binary_data", binary) is True)
        for o in wanted
    ]
    # KServe's client drops `model_version`, so `parameters` repeats it.
    notes = {"version": str(version.number)}
    if notices:
        notes["warnings"] = " ".join(notice.message for notice in notices)
    document = {"model_name": version.name, "model_version": notes["version"], "parameters": notes}
    if request.id is not None:
        document["id"] = request.id
    body, json_length = tensors.write_reply(document, outputs)
    reply = Reply(body, model=version.name, version=version.number, tally=scores.tally(classes))
    if json_length:
        reply.media_type, reply.headers = BINARY, [(tensors.HEADER, b"%d" % json_length)]
    return reply


@router.work("POST", f"{VERSION}/infer", **INFERENCE)
def infer_with_version(upload: Upload, call: Call, place: Place) -> Reply:
    return infer(upload, call, place)


@router.get("/v2")
async def server_metadata() -> ServerMetadata:
    return ServerMetadata()


@router.get(MODEL)
def model_metadata(model: Name, services: Running) -> ModelMetadata:
    return _metadata(services.registry, model, None)


@router.get(VERSION)
def version_metadata(model: Name, version: Number, services: Running) -> ModelMetadata:
    return _metadata(services.registry, model, version)


@router.get(f"{MODEL}/ready")
def model_ready(model: Name, services: Running) -> ModelReady:
    return ModelReady(name=services.registry.load(model).name)


@router.get(f"{VERSION}/ready")
def version_ready(model: Name, version: Number, services: Running) -> ModelReady:
    return ModelReady(name=services.registry.load(model, version).name)


def _metadata(registry: Registry, name: str, number: int | None) -> ModelMetadata:
    version = registry.load(name, number)
    layout, classes = version.layout, version.model.classes
    whole = Column("X", "vector", len(layout.positions) or layout.table_schema.n_numbers)
    label_type = LABEL_TYPES[type(classes[0])]
    return ModelMetadata(
        name=name,
        versions=[str(stored) for stored in registry.state(name).versions],
        inputs=[
            TensorMetadata(
                name=column.name,
                datatype="FP64" if column.type in ("number", "vector") else "BYTES",
                shape=[-1, column.width],
            )
            for column in (layout.columns if layout.named else [whole])
        ],
        outputs=[
            TensorMetadata(name="predict", datatype=label_type, shape=[-1]),
            TensorMetadata(name="predict_proba", datatype="FP64", shape=[-1, len(classes)]),
            TensorMetadata(name="classes", datatype=label_type, shape=[len(classes)]),
        ],
    )
