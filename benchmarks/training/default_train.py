"""Default `/train` over HTTP, against LogisticRegressionCV in this process."""

import io
import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.quality import scores
from benchmarks.training.single_fit import interleave


def race(client, data):
    """Our seconds and the peer's, then our log-loss on the test rows and the peer's."""
    X, y = data["X"], data["y"]
    if "X_test" in data:
        X_test, y_test = data["X_test"], data["y_test"]
    else:
        is_test = np.arange(len(y)) % 4 == 3
        X, y, X_test, y_test = X[~is_test], y[~is_test], X[is_test], y[is_test]
    np.savez(upload := io.BytesIO(), X=X, y=y)
    search = LogisticRegressionCV(Cs=10, cv=5, scoring="neg_log_loss")
    peer = make_pipeline(StandardScaler(), search)

    def run_ours():
        started = time.perf_counter()
        headers = {"content-type": "application/x-npz"}
        reply = client.post(
            "/train?promote=true", content=upload.getvalue(), headers=headers, timeout=None
        )
        reply.raise_for_status()
        return time.perf_counter() - started

    def run_peer():
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            peer.fit(X, y)
        return time.perf_counter() - started

    seconds = interleave(run_ours, run_peer)
    np.save(rows := io.BytesIO(), X_test)
    headers = {"content-type": "application/x-npy"}
    reply = client.post("/predict_proba", content=rows.getvalue(), headers=headers).json()
    ours = scores(reply["classes"], np.array(reply["probabilities"]), y_test)
    return *seconds, ours[1], scores(peer.classes_, peer.predict_proba(X_test), y_test)[1]
