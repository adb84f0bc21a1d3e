"""The part of a user's files that a run uses, so that an edit elsewhere in them does not repeat the run."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from fedload.user_code import UserFiles, own_module, split_user_name

# Calling or subclassing anything else may change other objects, so its statement counts as used.
_HARMLESS_CALLS = {"Rule", "partial", "dataclass", "field", "Field", "Document", "ClientHalf", "NamedTuple"}
_REFLECTION = {"globals", "locals", "vars", "eval", "exec", "modules", "__subclasses__"}


def used_code(names: Iterable[str], files: UserFiles) -> dict[str, list[str]]:
    """For each file, the statements that the named objects depend on. Comments and layout do not count."""
    objects = [parts for name in names if (parts := split_user_name(name))]
    return {
        file.name: _reachable(
            ast.parse(file.read_bytes()).body, {name for path, name in objects if path.name == file.name}
        )
        for file in files
    }


def imported_files(files: UserFiles) -> set[Path]:
    """The user's other modules that the files import. A run keeps no copy of them."""
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return set(filter(None, map(own_module, names)))


def _reachable(statements: list[ast.stmt], wanted: set[str]) -> list[str]:
    used: set[ast.stmt] = set()
    while found := [
        each
        for each in statements
        if each not in used
        and ((defined := _defines(each)) is None or defined & wanted or wanted & _REFLECTION)
    ]:
        used.update(found)
        for node in (node for each in found for node in ast.walk(each)):
            wanted = wanted | _mentions(node)
    return [ast.dump(each) for each in statements if each in used]


def _defines(statement: ast.stmt) -> set[str] | None:
    """The names that a statement binds, or None if it may do more than that."""
    match statement:
        case ast.ClassDef(bases=bases, keywords=keywords) if keywords or not all(map(_is_harmless, bases)):
            return None  # A base class may keep a list of its subclasses.
        case ast.FunctionDef(name=name, decorator_list=calls) | ast.ClassDef(name=name, decorator_list=calls):
            return {name} if all(map(_is_harmless, calls)) else None
        case (
            ast.Assign(targets=[ast.Name(id=name)], value=value)
            | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
        ):
            return {name} if all(map(_is_harmless, _calls(value))) else None
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases) if all(
            each.name != "*" for each in aliases
        ):
            return {(each.asname or each.name).partition(".")[0] for each in aliases}
        case ast.Expr(value=ast.Constant()):
            return set()
    return None


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    """The calls that evaluating an expression makes. A lambda's body does not run yet."""
    if isinstance(node, ast.Call):
        yield node
    for child in [node.args] if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node):
        yield from _calls(child)


def _is_harmless(call: ast.expr) -> bool:
    return bool(_mentions(call.func if isinstance(call, ast.Call) else call) & _HARMLESS_CALLS)


def _mentions(node: ast.AST) -> set[str]:
    """A string counts too, since a type annotation may be one."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str() as name):
            return {name}
    return set()
