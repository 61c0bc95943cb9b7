"""The state of a model that was stored in format 1, as today's format holds it."""

import json

import numpy as np

from model_core.export.state import Arrays
from model_core.features.encoder import State


def from_format_1(arrays: Arrays) -> State:
    details = json.loads(arrays["details"].tobytes())

    def arrays_of(owner: str) -> State:
        names = (name.partition(".") for name in arrays)
        return {field: arrays[f"{owner}.{field}"] for first, _, field in names if first == owner}

    encoders = [
        _encoder(source, values | arrays_of(f"part{position}"))
        for position, (source, _, values) in enumerate(details["parts"])
    ]
    n_dense = details["n_dense_parts"]
    return {
        "encoders": {
            "dense": encoders[:n_dense],
            "sparse": encoders[n_dense:],
            "intercept": details["intercept"],
        },
        "weights": arrays["weights"],
        "class_shares": arrays["class_shares"],
        "class_weights": np.ones(len(arrays["class_shares"])),  # they were not kept
        "likelihood": details["likelihood"]
        | arrays_of("likelihood")
        | {"margins": None, "statistics": None},
        "class_bounds": np.zeros(0),
        "summaries": None,
        "curve": [
            [point[name] for name in ("threshold", "coverage", "precision", "precision_low")]
            for point in details["curve"]
        ],
    }


def _encoder(source: str, fields: State) -> State:
    if source in ("month", "weekday"):
        return fields | {"kind": "category", "part": source}
    if "means" in fields:  # the range was not kept, so two deviations stand in for it
        reach = np.divide(
            2, fields["scales"], np.zeros(len(fields["means"])), where=fields["scales"] > 0
        )
        fields["ranges"] = np.c_[fields["means"] - reach, fields["means"] + reach]
    return fields | {"kind": source, "part": ""}
