"""Fit the peers' models to the training files in the current folder."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def table_encoder():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    )


def text_encoder():
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_union(words, characters)


for path in Path().glob("*.npz"):
    data = np.load(path)
    model = LogisticRegression().fit(data["X"], data["y"])
    joblib.dump(model, path.with_suffix(".joblib"))
    graph = to_onnx(model, data["X"][:1], options={"zipmap": False})
    path.with_suffix(".onnx").write_bytes(graph.SerializeToString())

for path in Path().glob("*.csv"):
    frame = pd.read_csv(path)
    labels = frame.pop("label")
    encoder, rows = (text_encoder(), frame["text"]) if "text" in frame else (table_encoder(), frame)
    pipeline = make_pipeline(encoder, LogisticRegression(C=30, max_iter=30))
    joblib.dump(pipeline.fit(rows, labels), path.with_suffix(".pipeline"))
