"""The examples in /docs. Train with one, and its namesakes on the other routes then work."""

from typing import Any

X = [
    [1.4, 0.2], [1.3, 0.3], [1.5, 0.2],
    [4.7, 1.4], [4.5, 1.5], [4.9, 1.5],
    [6.0, 2.5], [5.1, 1.9], [5.9, 2.1],
]  # fmt: skip
Y = ["setosa"] * 3 + ["versicolor"] * 3 + ["virginica"] * 3
ROWS = [{"length": a, "width": b, "species": label} for (a, b), label in zip(X, Y, strict=True)]

LABELLED: dict[str, Any] = {
    "matrix": {"X": X, "y": Y, "feature_names": ["length", "width"]},
    "rows": {"rows": ROWS, "target": "species"},
}
UNLABELLED: dict[str, Any] = {
    "matrix": {"X": [[1.4, 0.3], [5.8, 2.2]]},
    "rows": {"rows": [{"length": 1.4, "width": 0.3}, {"length": 5.8, "width": 2.2}]},
}
COMPARED = {name: body | {"versions": [1, 2]} for name, body in LABELLED.items()}
TENSORS = {
    "matrix": {"inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [1.4, 0.3]}]}
}

LABELLED_CSV = "length,width,species\n" + "".join(
    "{length},{width},{species}\n".format_map(row) for row in ROWS
)
UNLABELLED_CSV = "length,width\n1.4,0.3\n5.8,2.2\n"
