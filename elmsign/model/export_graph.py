"""Tensors that record NumPy's arithmetic as an ONNX graph, so that most code exports as it is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 17, 8
_ALIKE = "add exp log sqrt sin cos tanh floor ceil sign reciprocal"
_UFUNCS = {name: name.title() for name in _ALIKE.split()} | {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "positive": "Identity",
    "negative": "Neg",
    "absolute": "Abs",
    "maximum": "Max",
    "minimum": "Min",
    "matmul": "MatMul",
    "rint": "Round",
    "arccos": "Acos",
    "arctan": "Atan",
}
_TESTS = {
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
}
_SINGLE_ONLY = ("Acos", "Atan", "Cos")
"""ONNX Runtime lacks these for float64."""


class InexpressibleError(TypeError):
    """Names what has no counterpart in ONNX."""


@dataclass
class Graph:
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)

    def constant(self, value: Any, dtype: Any = np.float32) -> "Tensor":
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return Tensor(self, name, np.dtype(dtype))


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    """Its shape is known only when the graph runs."""

    def __init__(self, graph: Graph, name: str, dtype: np.dtype[Any]) -> None:
        self.graph, self.name, self.dtype = graph, name, dtype

    def op(self, kind: str, *others: Any, name: str = "", **attributes: Any) -> Any:
        """An operator on this tensor and `others`. Tuples are whole numbers, such as axes."""
        inputs = [self.name, *(self.like(other).name for other in others)]
        name = name or f"t{len(self.graph.nodes)}"
        self.graph.nodes.append(
            helper.make_node(kind, inputs, [name], f"{kind}_{name}", **attributes)
        )
        return Tensor(self.graph, name, self.dtype)

    def like(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            return value
        return self.graph.constant(value, np.int64 if isinstance(value, tuple) else self.dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        kind = (_UFUNCS | _TESTS).get(ufunc.__name__)
        if ufunc is np.arcsinh:  # ONNX Runtime has it for float32 only
            x: Any = inputs[0]
            return np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1))
        if ufunc is np.square:
            kind, inputs = "Mul", inputs * 2
        if not kind or method != "__call__":
            raise InexpressibleError(ufunc.__name__)
        floats = [x.dtype for x in inputs if isinstance(x, Tensor) and x.dtype.kind == "f"]
        dtype = np.result_type(np.float32, *floats)
        inner = np.float32 if kind in _SINGLE_ONLY else dtype
        first, *others = (
            x.astype(inner) if isinstance(x, Tensor) else self.graph.constant(x, inner)
            for x in inputs
        )
        result = first.op(kind, *others)
        result.dtype = np.dtype(bool) if ufunc.__name__ in _TESTS else result.dtype
        result = result if result.dtype == bool else result.astype(dtype)
        for target in out or ():
            target.name = result.astype(target.dtype).name
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.clip:
            return args[0].clip(*args[1:], **kwargs)
        if function is np.where:
            chosen = next((x for x in args[1:] if isinstance(x, Tensor)), self.astype(np.float32))
            result = args[0].op("Where", *map(chosen.like, args[1:]))
            return Tensor(self.graph, result.name, chosen.dtype)
        if function in (np.concatenate, np.hstack):
            return args[0][0].op("Concat", *args[0][1:], axis=kwargs.get("axis", 1))
        raise InexpressibleError(function.__name__)

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise InexpressibleError("array")

    def __bool__(self) -> bool:
        raise InexpressibleError("a branch on a value")

    def __getitem__(self, index: Any) -> Any:
        return self.op("Gather", self._columns(index), axis=1)

    def __setitem__(self, index: Any, values: Any) -> None:
        places, width = self._columns(index), len(index[1])
        order = np.arange(width)
        order[list(places)] = width + np.arange(len(places))
        joined = self.op("Concat", values.astype(self.dtype), axis=1)
        self.name = joined.op("Gather", tuple(order.tolist()), axis=1).name

    @staticmethod
    def _columns(index: Any) -> tuple[int, ...]:
        match index:
            case (slice(start=None, stop=None), np.ndarray(ndim=1) as which):
                return tuple((np.flatnonzero(which) if which.dtype == bool else which).tolist())
        raise InexpressibleError("an index")

    def astype(self, dtype: Any) -> Any:
        wanted, name = np.dtype(dtype), self.name
        if wanted != self.dtype:
            name = self.op("Cast", to=helper.np_dtype_to_tensor_dtype(wanted)).name
        return Tensor(self.graph, name, wanted)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        raised: Any = self if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def reshape(self, *shape: int) -> Any:
        return self.op("Reshape", shape)

    def transpose(self, *axes: int) -> Any:
        return self.op("Transpose", perm=axes)

    def mean(self, *axes: int) -> Any:
        """Like `sum`, it keeps the axes."""
        return self.op("ReduceMean", axes=axes)

    def sum(self, *axes: int) -> Any:
        return self.op("ReduceSum", axes)

    def part(self, axis: int, start: int, stop: int | None = None) -> Any:
        return self.op("Slice", (start,), (start + 1 if stop is None else stop,), (axis,))
