"""FastAPI and Pydantic in front of a scikit-learn pipeline."""

from pathlib import Path

import joblib
import pandas as pd
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipelines = {path.stem: joblib.load(path) for path in Path().glob("*.pipeline")}


class Rows(BaseModel):
    rows: list[dict[str, float | str | None]]


class Answer(BaseModel):
    probabilities: list[list[float]]


@app.post("/{model}")
async def predict_proba(model: str, body: Rows) -> Answer:
    rows = [row["text"] for row in body.rows] if model == "text" else pd.DataFrame(body.rows)
    return Answer(probabilities=pipelines[model].predict_proba(rows).tolist())
