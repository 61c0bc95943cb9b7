"""The tuned peer: an async FastAPI route with the raw body, orjson and ONNX Runtime."""

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from sessions import open_sessions

app = FastAPI()
sessions = open_sessions()


@app.post("/{model}")
async def predict_proba(request: Request):
    rows = np.array(orjson.loads(await request.body())["X"], dtype=np.float32)
    (probabilities,) = sessions[request.path_params["model"]].run(["probabilities"], {"X": rows})
    body = orjson.dumps({"probabilities": probabilities}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")
