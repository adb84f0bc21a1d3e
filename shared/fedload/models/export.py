"""The program that converts a model and fills its entry in the cache."""

from pathlib import Path

from fedload.models.cache import CacheEntry
from fedload.models.conversion import convert
from fedload.models.in_subprocess import serve_in_subprocess
from fedload.models.spec import Graphs, ModelSpec
from fedload.models.tracing import TracedModel, build_model
from fedload.models.variables import Variables
from fedload.user_code import UserFiles


def export_graphs(traced: TracedModel, spec: ModelSpec) -> Graphs:
    functions = traced.traced_gradient, traced.traced_predict, traced.traced_constrain
    gradient, predict, constrain = (
        convert(each, traced.layer_names) if each is not None and spec.runtime == "litert" else b""
        for each in functions
    )
    return Graphs(traced.layers(), gradient, predict, traced.ignored(), constrain)


def fill_entry(spec: ModelSpec, user_files: UserFiles, folder: str, seed: str) -> None:
    entry, model = CacheEntry(Path(folder)), build_model(spec, int(seed), user_files)
    entry.write_weights(int(seed), Variables(model, spec).flat())
    if not entry.read_graphs():
        entry.write_graphs(export_graphs(TracedModel(model, spec, user_files), spec))


if __name__ == "__main__":
    serve_in_subprocess(fill_entry)
