"""The tuned boosting peer: an async FastAPI route with the raw body, orjson and no data frame."""

from pathlib import Path

import lightgbm
import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

app = FastAPI()
booster = lightgbm.Booster(model_file="booster.txt")
# Each column, with its levels' codes if it is a category.
columns = orjson.loads(Path("columns.json").read_bytes()).items()


@app.post("/")
async def predict_proba(request: Request):
    rows = [
        [codes.get(row[name]) if codes else row[name] for name, codes in columns]
        for row in orjson.loads(await request.body())["rows"]
    ]
    probabilities = booster.predict(np.array(rows, float), num_threads=1)
    body = orjson.dumps({"probabilities": probabilities}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
