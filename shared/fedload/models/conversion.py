"""Converting a traced function to LiteRT, and naming the layer that is at fault if that fails."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import tensorflow as tf

from fedload.errors import FedloadError

# A graph with more operations than this takes many seconds to convert, so its unusual ones are tried first.
_LARGE_GRAPH = 2000
_USUAL = re.compile(
    "Add.*|BatchMatMul.*|BiasAdd.*|Broadcast.*|Cast|Concat.*|Const|ExpandDims|Fill|Identity.*|MatMul|Mul|Neg|NoOp|"
    "Pack|Pad|Placeholder|Reshape|Shape.*|Sigmoid.*|Slice|Split.*|Squeeze|StopGradient|StridedSlice|Sub|Sum|Tanh.*|"
    "Transpose|Unpack|ZerosLike|Tensor.*|Einsum"
)


def convert(function: Any, layers: Collection[str] = ()) -> bytes:
    operations = _needed(function.graph)
    for operation in operations:
        if "Random" in operation.type:
            raise FedloadError(
                f"{_culprit(operation.name, layers)} draws with {operation.type}, which the seed cannot "
                "decide. Use keras.random's dropout, uniform or normal."
            )
    if len(operations) > _LARGE_GRAPH:
        for operation in {each.type: each for each in operations if not _USUAL.fullmatch(each.type)}.values():
            if _lacks(operation):
                raise _unconvertible(operation, layers)
    try:
        return _converted(function)
    except Exception as error:  # The converter's error types are private.
        named = re.findall(r"'tf\.(\w+)' op", str(error))
        if lacking := [each for each in operations if each.type in named]:
            raise _unconvertible(lacking[0], layers) from error
        raise FedloadError('The model does not convert to LiteRT. Set runtime = "tensorflow".') from error


def _converted(function: Any) -> bytes:
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())


def _needed(graph: Any) -> list[Any]:
    """The operations that the outputs depend on, in the order in which they were made."""
    found = ancestors(graph.outputs)
    return [each for each in graph.get_operations() if each in found]


def ancestors(tensors: Iterable[Any]) -> set[Any]:
    found, waiting = set(), [each.op for each in tensors]
    while waiting:
        if (operation := waiting.pop()) not in found:
            found.add(operation)
            waiting += [each.op for each in operation.inputs]
    return found


def _lacks(operation: Any) -> bool:
    """Whether LiteRT names this operation as missing, when it is converted alone."""
    constants = [tf.get_static_value(each) for each in operation.inputs]
    unknown = [each for each, value in zip(operation.inputs, constants, strict=True) if value is None]
    if not (unknown and all(each.shape.is_fully_defined() and each.dtype.is_floating for each in unknown)):
        return False

    def alone(*arguments: Any) -> Any:
        given = iter(arguments)
        inputs = [next(given) if value is None else tf.constant(value) for value in constants]
        graph = tf.compat.v1.get_default_graph()
        return graph.create_op(operation.type, inputs, attrs=dict(operation.node_def.attr)).outputs

    try:
        _converted(
            tf.function(alone, autograph=False).get_concrete_function(
                *map(tf.TensorSpec.from_tensor, unknown)
            )
        )
    except Exception as error:
        return f"'tf.{operation.type}' op is neither" in str(error)
    return False


def _unconvertible(operation: Any, layers: Collection[str]) -> FedloadError:
    return FedloadError(
        f"{_culprit(operation.name, layers)} does not convert to LiteRT, which lacks {operation.type}. "
        'Replace it, or set runtime = "tensorflow".'
    )


def _culprit(path: str, layers: Collection[str]) -> str:
    """An operation's name holds those of the layers around it, each with a number added."""
    names = (
        name for part in path.split("/") for name in (re.sub(r"_\d+$", "", part), part) if name in layers
    )
    return f"Layer {name!r}" if (name := next(names, None)) else "The model, or its loss,"
