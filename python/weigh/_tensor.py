"""One tensor as a NumPy array."""

from typing import Any

from numpy.typing import NDArray

from weigh._call import encode, warn, watch
from weigh._events import Listeners
from weigh.options import OnEvent, Progress, Source


def tensor(
    source: Source,
    name: str,
    *,
    revision: str | None = None,
    progress: Progress | None = None,
    on_event: OnEvent | None = None,
) -> NDArray[Any]:
    """Reads the headers and this tensor's bytes, from disk or over the network.

    Floats and quantized weights come as float32, in PyTorch's order of dimensions. Integers, booleans and
    float64 keep their type. A packed weight goes by its unquantized name: "P.weight" for GPTQ's "P.qweight".
    """
    words = encode(source), encode(revision or ""), encode(name)
    data, stored_type, shape, warnings = watch(lambda call: call.read(*words), Listeners(progress, on_event))
    warn(warnings, 1)
    dtype = "?" if stored_type == "BOOL" else f"{stored_type[0].lower()}{int(stored_type[1:]) // 8}"
    return data.view(dtype).reshape(shape)
