"""What closing a step may reach outside of the run's state."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from fedload.basics import Tensor
from fedload.federation.blobs import Blobs
from fedload.federation.feeder_book import FeederBook
from fedload.models.spec import Graphs, ModelSpec
from fedload.user_code import UserFiles

Exporter: TypeAlias = Callable[[ModelSpec, int, UserFiles], tuple[Graphs, Tensor]]


class Resources(NamedTuple):
    blobs: Blobs  # the run's stored vectors, and those that this step adds
    read_update: Callable[[str], bytes]  # gives the encoded weights that a client sent in this step
    export: Exporter  # converts a model for the plan
    user_files: UserFiles
    feeders: FeederBook
    seconds: Mapping[str, float] = MappingProxyType({})  # how long each client took over this step's task
