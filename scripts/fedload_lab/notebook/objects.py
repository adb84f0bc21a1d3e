"""A Python object becomes a file, which the server and the clients load like any `file.py:name`."""

import base64
import site
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

import cloudpickle

from fedload.errors import FedloadError

_FILE = '''"""fedload's Python API stored `{name}` here. It loads with Python {python} and cloudpickle."""

import base64
import pickle

{name} = pickle.loads(base64.b64decode("{pickled}"))
'''


def store_object(key: str, value: object, folder: Path) -> str:
    """Returns what the setting `key` must be to name the object."""
    kind, name = (
        key.replace(".name", "").rpartition(".")[2],
        getattr(getattr(value, "func", value), "__name__", ""),
    )
    name = name if name.isidentifier() else kind
    # Other processes cannot import the user's own modules, so their code travels with the object.
    own = [module for module in list(sys.modules.values()) if _is_users(module)]
    own = [module for module in own if module.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        pickled = base64.b64encode(cloudpickle.dumps(value)).decode()
    except Exception as error:
        raise FedloadError(f"The {kind} cannot be sent to other processes: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"stored_{kind}.py"
    file.write_text(
        _FILE.format(name=name, pickled=pickled, python="{}.{}".format(*sys.version_info)), encoding="utf-8"
    )
    return f"{file}:{name}"


def _is_users(module: object) -> bool:
    if not (isinstance(module, ModuleType) and isinstance(file := vars(module).get("__file__"), str)):
        return False
    if module.__name__.partition(".")[0] in ("fedload", "fedload_lab", "fedload_server", "__main__"):
        return False
    installed = sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()
    return (
        sys.modules.get(module.__name__) is module and file.endswith(".py") and not file.startswith(installed)
    )
