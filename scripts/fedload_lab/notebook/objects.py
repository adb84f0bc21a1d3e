"""A Python object becomes a file, which the server and the clients load like any `file.py:name`."""

import base64
import dis
import io
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import cloudpickle

from fedload.errors import FedloadError
from fedload.user_code import is_installed, own_module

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
        _Pickler(content := io.BytesIO()).dump(value)
        pickled = base64.b64encode(content.getvalue()).decode()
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
    name = module.__name__
    return (
        name != "__main__"
        and sys.modules.get(name) is module
        and file.endswith(".py")
        and not is_installed(file)
    )


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        """A module that is imported inside a function is not stored, so an edit to it would go unseen."""
        codes = [value.__code__] if isinstance(value, FunctionType) else []
        while codes and not is_installed(codes[-1].co_filename):
            code = codes.pop()
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            for step in dis.get_instructions(code):
                if step.opname == "IMPORT_NAME" and step.argval and own_module(step.argval):
                    raise FedloadError(
                        f"it imports your module {step.argval} inside a function. Import it outside."
                    )
        return super().reducer_override(value)
