"""The stored models: their versions, their parameters, and which version is live."""

import asyncio
import io
import json
from typing import Annotated

import numpy as np
from fastapi import Path
from pydantic_core import from_json

from model_core.effects import definitions
from model_core.errors import SoftmaxError
from service.api.parameters import Options, PromoteOptions, RollbackOptions
from service.api.schemas import (
    Change,
    LiveVersion,
    ModelHistory,
    ModelList,
    ModelSummary,
    Theta,
)
from service.errors import Unavailable, Unreadable
from service.formats import Upload
from service.registry import ModelState, Registry, Version, VersionReport
from service.server.exchange import JSON, Exchange, Reply
from service.server.openapi import json_body, object_of
from service.server.query import Given, combine, from_query, validate
from service.server.replies import NPZ, file_reply, json_reply, wanted
from service.server.routing import MAX_OPTIONS_BYTES, Router
from service.server.scheduler import Call, Place
from service.server.services import Running

router = Router("Models")

Name = Annotated[str, Path(examples=["default"])]
Number = Annotated[int, Path(ge=1, examples=[1])]


@router.get("/models", response_model_exclude_unset=True)
def list_models(services: Running) -> ModelList:
    """Every model, with its versions."""
    registry = services.registry
    return ModelList(models=[_summary(registry, name) for name in registry.names()])


@router.get("/models/{model}")
def get_model(model: Name, services: Running) -> ModelHistory:
    """A model's versions, and every change that led to the live one."""
    state = services.registry.state(model)
    return ModelHistory(
        model=model,
        live_version=state.live,
        rollback_version=state.previous_live,
        versions=list(state.versions),
        history=[Change.model_validate(entry, from_attributes=True) for entry in state.history],
    )


@router.get("/models/{model}/versions/{version}")
def get_version(model: Name, version: Number, services: Running) -> VersionReport:
    """The full report of a version's training."""
    return services.registry.report(model, version)


@router.work("GET", "/models/{model}/versions/{version}/theta", reply=Theta, also=[NPZ])
def get_theta(upload: Upload, call: Call, place: Place) -> Reply:
    """θ and the intercept, in the caller's units, with the shapes of any curves and pairs."""
    _, version = options_and_version(call, place, Options)
    model, size = version.model, version.report.n_features * len(version.model.classes)
    is_json = wanted(call, NPZ) == JSON
    place.admit(reply_values=size if is_json else 0, effort=size if is_json else size // 10)
    fields = {
        "classes": model.classes,
        "features": model.feature_names,
        "theta": np.ascontiguousarray(model.theta),
        "intercept": np.ascontiguousarray(model.intercept),
    }
    if is_json:
        return json_reply(version, fields | definitions(model))
    fields |= {name: json.dumps(value) for name, value in definitions(model).items()}
    arrays = {name: np.asarray(value) for name, value in fields.items()}
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file_reply(version, file.getvalue(), NPZ)


@router.direct(
    "POST",
    "/models/{model}/promote",
    body=json_body(object_of(PromoteOptions), examples={"first": {"version": 1}}),
    reply=LiveVersion,
)
async def promote(exchange: Exchange) -> Reply:
    """Make a version live. Every request that starts after the reply gets it."""
    options, name = await _options(exchange, PromoteOptions), exchange.path_params["model"]
    change = exchange.services.registry.promote
    return _live(await asyncio.to_thread(change, name, options.version, options.expect_live))


@router.direct("POST", "/models/{model}/rollback", options=RollbackOptions, reply=LiveVersion)
async def rollback(exchange: Exchange) -> Reply:
    """Return to the version that was live before. With `expect_live`, it is safe to retry."""
    options, name = await _options(exchange, RollbackOptions), exchange.path_params["model"]
    change = exchange.services.registry.rollback
    return _live(await asyncio.to_thread(change, name, options.expect_live))


@router.delete("/models/{model}/versions/{version}", status_code=204)
def delete_version(model: Name, version: Number, services: Running) -> None:
    """Delete a version that is not live. Its number is never used again."""
    services.registry.delete_version(model, version)


@router.delete("/models/{model}", status_code=204)
def delete_model(model: Name, services: Running) -> None:
    """Delete every version of a model."""
    services.registry.delete_model(model)


def options_and_version(call: Call, place: Place, shape: type[Given]) -> tuple[Given, Version]:
    """The options in the query, and the version that the path names."""
    options = from_query(shape, call.query)
    number = validate(PromoteOptions, {"version": call.path["version"]}).version
    return options, place.load(call.path["model"], number)


async def _options(exchange: Exchange, shape: type[Given]) -> Given:
    upload = await exchange.read(MAX_OPTIONS_BYTES)
    assert isinstance(upload, Upload)
    try:
        given = from_json(upload.body.strip() or b"null")
    except ValueError:
        given = False
    if not isinstance(given, dict | None):
        raise Unreadable("The body is not a JSON object of options. See /docs.", "invalid_json")
    return combine(shape, exchange.scope["query_string"], given or {})


def _live(state: ModelState) -> Reply:
    body = LiveVersion(model=state.name, live_version=state.live).model_dump_json().encode()
    return Reply(body, model=state.name, version=state.live)


def _summary(registry: Registry, name: str) -> ModelSummary:
    try:
        state = registry.state(name)
    except Unavailable:
        raise
    except SoftmaxError as error:
        return ModelSummary(model=name, live_version=None, versions=[], error=error.message)
    return ModelSummary(model=name, live_version=state.live, versions=list(state.versions))
