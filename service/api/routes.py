"""Every route, in the order of `/docs`."""

from service.api import (
    analysis,
    drift,
    effects,
    export,
    health,
    inspection,
    models,
    open_inference,
    overview,
    predictions,
    training,
    trust,
)

_MODULES = (
    training,
    inspection,
    predictions,
    trust,
    drift,
    models,
    analysis,
    overview,
    effects,
    export,
    open_inference,
    health,
)
ROUTES = [route for module in _MODULES for route in module.router.routes]
