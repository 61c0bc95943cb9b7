"""Quality with default options, beside scikit-learn: `python -m benchmarks.quality DATA`.

DATA holds `tables/*.csv`, `text/*_{train,test}.csv` and `matrices/*.npz`. Tables are tested on
every fourth labelled row; the others on their own test rows.
"""

import argparse
import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from model_core.options import TrainOptions
from model_core.training import fit, train
from service.columns import ColumnOptions, parse, read_training
from service.formats import Upload, decode

TARGETS = {
    "adult": "income",
    "car": "class",
    "dry_bean": "Class",
    "hsbdemo": "prog",
    "penguins": "species",
    "student_dropout": "Target",
    "winequality_red": "quality",
}


def read_csv(frame):
    return decode(Upload(frame.to_csv(index=False).encode(), "text/csv"), 2**40).data


def ours(training, test, target):
    """Through the service's own reader. Returns the classes and their probabilities."""
    options = ColumnOptions(target=target)
    data = read_training(read_csv(training), options)
    model, _ = train(data.dataset, TrainOptions())
    table = parse(read_csv(test), data.layout, options, absent="error", model="the model")
    return model.classes, model.score(table)[0]


def theirs(pipeline, X, y, X_test):
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(X, y)
    return pipeline.classes_, pipeline.predict_proba(X_test)


def scores(classes, probabilities, labels):
    """Accuracy, log-loss and mean confidence."""
    is_own = np.asarray(labels).astype(str)[:, None] == np.asarray(classes).astype(str)
    own = (probabilities * is_own).sum(axis=1)
    is_right = is_own[np.arange(len(own)), probabilities.argmax(axis=1)]
    return is_right.mean(), -np.log(own.clip(1e-15)).mean(), probabilities.max(axis=1).mean()


def table_pipeline(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(columns, classifier)


def text_features(texts):
    has_spaces = texts.str.count(" ").sum() > texts.str.len().sum() / 20
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 5) if has_spaces else (1, 3), sublinear_tf=True
        ),
    )


def tables(folder):
    for name, target in TARGETS.items():
        text = (folder / "tables" / f"{name}.csv").read_text("utf-8-sig")
        frame = pd.read_csv(io.StringIO(text), sep=None, engine="python", skipinitialspace=True)
        frame = frame.dropna(subset=target).reset_index(drop=True)
        training, test = frame[frame.index % 4 != 3], frame[frame.index % 4 == 3]
        X, X_test = training.drop(columns=target), test.drop(columns=target)
        tuned = LogisticRegressionCV(max_iter=1000, scoring="neg_log_loss")
        peers = [
            scores(*theirs(table_pipeline(classifier), X, training[target], X_test), test[target])
            for classifier in (LogisticRegression(max_iter=1000), tuned)
        ]
        best = min(peers, key=lambda figures: figures[1])
        yield name, len(test), scores(*ours(training, test, target), test[target]), best


def embeddings(folder):
    data = np.load(folder / "matrices" / "banking77_minilm.npz")
    model, _ = fit(data["X"], data["y"])
    mine = scores(model.classes, model.predict_proba(data["X_test"]), data["y_test"])
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
    peer = scores(*theirs(pipeline, data["X"], data["y"], data["X_test"]), data["y_test"])
    yield "banking77_minilm", len(data["y_test"]), mine, peer


def texts(folder):
    for path in sorted((folder / "text").glob("*_train.csv")):
        name = path.stem.removesuffix("_train")
        training, test = pd.read_csv(path), pd.read_csv(path.with_stem(f"{name}_test"))
        classifier = LogisticRegression(C=30, solver="newton-cg", tol=1e-5)
        pipeline = make_pipeline(text_features(training.text), classifier)
        peer = scores(*theirs(pipeline, training.text, training.label, test.text), test.label)
        yield name, len(test), scores(*ours(training, test, "label"), test.label), peer


def main():
    groups = {"tables": tables, "embeddings": embeddings, "texts": texts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=groups)
    arguments = parser.parse_args()
    print("| Set | Test rows | Accuracy | Peer's | Log-loss | Peer's | Mean confidence |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for group in [arguments.only] if arguments.only else groups:
        for name, n_rows, mine, peer in groups[group](arguments.data):
            figures = " | ".join(f"{x:.3f}" for x in (mine[0], peer[0], mine[1], peer[1], mine[2]))
            print(f"| {name} | {n_rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
