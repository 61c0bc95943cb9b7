"""Whether `min_precision` delivers: `python -m benchmarks.abstaining DATA`.

A random fifth of each `text/*_train.csv` is set aside, so those rows are fresh but do not drift.
Where there is a `*_oos_test.csv`, it also reports how well confidence tells those rows apart.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.training.text_fit import read
from model_core.errors import InvalidData
from model_core.judging.abstaining import class_thresholds
from model_core.options import TrainOptions
from model_core.training import train

PRECISIONS = (0.95, 0.98, 0.99)


def delivered(model, rows, precision):
    try:
        threshold, raised = class_thresholds(model.curve, model.class_bounds, precision)
    except InvalidData:
        return "refused"
    probabilities, _ = model.score(rows.table)
    least = [raised.get(answer, threshold) for answer in probabilities.argmax(axis=1)]
    answered = probabilities.max(axis=1) >= least
    is_right = probabilities.argmax(axis=1) == rows.targets
    return f"{is_right[answered].mean():.3f} on {answered.mean():.0%}"


def out_of_scope(model, path, name):
    paths = [path.with_stem(f"{name}_{kind}") for kind in ("test", "oos_test")]
    if not paths[1].exists():
        return ""
    inside, outside = (model.score(read(path).table)[0].max(axis=1) for path in paths)
    is_inside = np.arange(len(inside) + len(outside)) < len(inside)
    return f"{roc_auc_score(is_inside, np.r_[inside, outside]):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    print("| Set |", " | ".join(f"Asked {p}" for p in PRECISIONS), "| Out-of-scope AUROC |")
    print("|---" * (len(PRECISIONS) + 2) + "|")
    for path in sorted(parser.parse_args().data.glob("text/*_train.csv")):
        name, rows = path.stem.removesuffix("_train"), read(path)
        fresh, known = np.split(np.random.default_rng(0).permutation(len(rows)), [len(rows) // 5])
        model, _ = train(rows.take(known), TrainOptions())
        cells = [delivered(model, rows.take(fresh), precision) for precision in PRECISIONS]
        print("|", " | ".join([name, *cells, out_of_scope(model, path, name)]), "|", flush=True)


if __name__ == "__main__":
    main()
