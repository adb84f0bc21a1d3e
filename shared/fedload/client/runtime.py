"""Running a plan's two functions, `gradient` and `predict`."""

from functools import lru_cache
from typing import Any, Protocol

from fedload.basics import Tensor
from fedload.client.batches import Examples
from fedload.models.linear_runtime import LinearRuntime
from fedload.models.spec import Graphs, ModelSpec, count_statistics
from fedload.protocol.plan import Plan, Recipe
from fedload.user_code import UserFiles


class Runtime(Protocol):
    """Runs a model. `gradient` and `predict` each take exactly `batch_size` rows."""

    batch_size: int
    output_shape: tuple[int, int]
    draws: int  # how many uniform random numbers a step needs, such as for dropout
    statistics: int  # how many of the last weights are statistics, such as moving means

    def gradient(self, weights: Tensor, *examples: Tensor) -> tuple[Tensor, float]:
        """The gradient and the loss, for the parts of one batch of `Examples` and then any draws.

        In the place of each statistic, the gradient holds its old value less its new one.
        """

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor: ...

    def constrain(self, weights: Tensor) -> Tensor:
        """The weights with the layers' constraints applied."""


class LiteRuntime:
    def __init__(self, graphs: Graphs, spec: ModelSpec) -> None:
        self.batch_size = spec.batch_size
        self.output_shape = spec.output_shape
        self._gradient, self._predict = _Function(graphs.gradient), _Function(graphs.predict)
        self._constrain = _Function(graphs.constrain) if graphs.constrain else None
        self.draws = sum(self._gradient.input_sizes[1 + len(Examples._fields) :])
        self.statistics = count_statistics(graphs.layers)

    def gradient(self, weights: Tensor, *examples: Tensor) -> tuple[Tensor, float]:
        gradient, loss = self._gradient(weights, *examples)
        return gradient, float(loss)

    def predict(self, weights: Tensor, inputs: Tensor) -> Tensor:
        return self._predict(weights, inputs)[0]

    def constrain(self, weights: Tensor) -> Tensor:
        return self._constrain(weights)[0] if self._constrain else weights


class _Function:
    def __init__(self, flatbuffer: bytes) -> None:
        # The server checks a user's trainer, which imports this module, and its image has no LiteRT.
        from ai_edge_litert.interpreter import Interpreter

        # One thread keeps the order of sums fixed, and clients already run in parallel.
        self._interpreter: Any = Interpreter(model_content=flatbuffer, num_threads=1)
        self._interpreter.allocate_tensors()
        self._inputs = [detail["index"] for detail in self._interpreter.get_input_details()]
        self.input_sizes = [int(detail["shape"].prod()) for detail in self._interpreter.get_input_details()]
        self._outputs = [detail["index"] for detail in self._interpreter.get_output_details()]

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        for index, argument in zip(self._inputs, arguments, strict=True):
            self._interpreter.set_tensor(index, argument)
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._outputs]


@lru_cache(maxsize=1)
def open_plan(body: bytes, user_files: UserFiles) -> tuple[Recipe, Runtime]:
    plan = Plan.decode(body)
    spec = plan.recipe.model
    if spec.runs_in_numpy:
        return plan.recipe, LinearRuntime(spec)
    if spec.runtime == "litert":
        return plan.recipe, LiteRuntime(
            Graphs(plan.recipe.layers, plan.gradient, plan.predict, (), plan.constrain), spec
        )
    from fedload.models.tracing import TracedModel, build_model  # loads TensorFlow

    return plan.recipe, TracedModel(build_model(spec, plan.recipe.seed, user_files), spec, user_files)
