"""Names for the kinds of array that the package passes around, and their inner product."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from model_core.cores import in_chunks

Vector: TypeAlias = NDArray[np.floating[Any]]
Matrix: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = "csr_array[Any, Any]"


def inner(a: Matrix, b: Matrix) -> float:
    return float(sum(in_chunks(np.vdot, a, b)))
