"""Running a pretrained network on texts. Only this module needs ONNX Runtime and tokenizers."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
from tokenizers import Tokenizer, Truncation

from model_core.arrays import Indices, Matrix
from model_core.cores import available_cores

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as the library loads

import onnxruntime

_BATCH_TOKENS = 512  # more would not fit in the cache, and would be slower
_WINDOW = 4096  # texts that are held as tokens at one time

# Of (n_texts, n_tokens, width). No text is padded, so there is no mask to apply.
_POOLS: dict[str, Callable[[Matrix], Matrix]] = {
    "mean": lambda tokens: tokens.mean(axis=1),
    "max": lambda tokens: tokens.max(axis=1),
    "cls": lambda tokens: tokens[:, 0],
    "lasttoken": lambda tokens: tokens[:, -1],
}


class Network:
    """A text's vector has length 1, and is the same whatever texts come with it."""

    def __init__(
        self, network: bytes, tokenizer: bytes, pooling: str, max_tokens: int, *, lowercase: bool
    ) -> None:
        self._pool, self._lowercase = _POOLS[pooling], lowercase
        editable = Tokenizer.from_str(tokenizer.decode())
        editable.padding, editable.truncation = None, Truncation(max_tokens)
        self._tokenizer = editable.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch for each core is quicker than cores for a batch
        options.log_severity_level = 4  # its faults are raised as well
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        # A quantised network takes its scale from the whole batch, so it gets one text at a time.
        probes = np.random.default_rng(0).integers(self._tokenizer.get_vocab_size(), size=(8, 4))
        together, alone = self._run(probes), np.vstack([self._run(ids[None]) for ids in probes])
        self._batch_tokens = _BATCH_TOKENS if np.allclose(together, alone, atol=1e-6) else 1
        self.width: int = together.shape[1]
        self._threads = ThreadPoolExecutor(available_cores(), thread_name_prefix="embed")

    def embed(self, texts: list[str], on_done: Callable[[int], None]) -> Matrix:
        vectors, n_done = np.zeros((len(texts), self.width), np.float32), 0
        for start in range(0, len(texts), _WINDOW):
            batches = list(self._batches(texts[start : start + _WINDOW]))
            # A lone batch is not queued behind those of a larger request.
            each = map if len(batches) == 1 else self._threads.map
            results = each(self._run, [ids for _, ids in batches])
            for (rows, _), result in zip(batches, results, strict=True):
                vectors[start + rows] = result
                on_done(n_done := n_done + len(rows))
        return vectors

    def _batches(self, texts: list[str]) -> Iterator[tuple[Indices, Indices]]:
        """Rows and their tokens. Texts of one length go together, so no work goes on padding."""
        if self._lowercase:
            texts = [text.lower() for text in texts]
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        lengths = list(map(len, ids))
        by_length = sorted(np.flatnonzero(lengths).tolist(), key=lengths.__getitem__)
        for length, group in groupby(by_length, lengths.__getitem__):
            rows = list(group)
            n_batches = min(-(-len(rows) * length // self._batch_tokens), len(rows))
            for batch in np.array_split(rows, n_batches):
                yield batch, np.array([ids[row] for row in batch], np.int64)

    def _run(self, ids: Indices) -> Matrix:
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.ones_like(ids).cumsum(axis=1) - 1,
        }
        feed = {name: values for name, values in known.items() if name in self._inputs}
        (output,) = self._session.run([self._output], feed)
        output = output.astype(np.float32, copy=False)
        vectors: Matrix = self._pool(output) if output.ndim == 3 else output
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors
