"""The ONNX models in the current folder, each on one thread."""

from pathlib import Path

from onnxruntime import InferenceSession, SessionOptions


def open_sessions():
    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return {path.stem: InferenceSession(path, options) for path in Path().glob("*.onnx")}
