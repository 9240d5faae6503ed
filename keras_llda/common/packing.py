"""Lists and dictionaries of plain values and arrays as bytes. Nothing is pickled."""

import io
import json
from typing import Any

import numpy as np

_ARRAY = "__array__"


def pack(content: object) -> bytes:
    arrays: dict[str, Any] = {}

    def refer(array: np.ndarray | np.generic) -> object:
        if isinstance(array, np.generic) and array.dtype != np.float32:
            return array.item()
        arrays[name := f"array_{len(arrays)}"] = array
        return {_ARRAY: name}

    text, packed = json.dumps(content, default=refer), io.BytesIO()
    np.savez(packed, state=np.frombuffer(text.encode(), np.uint8), **arrays)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return json.loads(
            arrays["state"].tobytes(),
            object_hook=lambda part: arrays[part[_ARRAY]] if _ARRAY in part else part,
        )
