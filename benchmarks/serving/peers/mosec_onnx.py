"""mosec with ONNX Runtime, in batches of up to 16 requests."""

import numpy as np
import orjson
from mosec import Server, Worker
from sessions import open_sessions


class Scorer(Worker):
    def __init__(self):
        self.session = open_sessions()["small"]

    def deserialize(self, data):
        return orjson.loads(data)["X"][0]

    def forward(self, data):
        return list(self.session.run(["probabilities"], {"X": np.array(data, np.float32)})[0])

    def serialize(self, data):
        return orjson.dumps({"probabilities": [data]}, option=orjson.OPT_SERIALIZE_NUMPY)


if __name__ == "__main__":
    server = Server()
    server.append_worker(Scorer, max_batch_size=16, max_wait_time=2)
    server.run()
