"""The rules of docs/development.md that import-linter cannot hold."""

import ast
import re
from collections import Counter
from dataclasses import MISSING, fields
from pathlib import Path

import pytest

from app.api.guard import GuardedRoute, keyed_router
from app.api.routes import ROUTERS
from app.core.cognitive.fairness.registry import METHODS
from app.services.auth.principal import Principal
from app.services.kinds import KINDS

ROOT = Path(__file__).parents[1]
SOURCE = {
    path.relative_to(ROOT).as_posix(): list(ast.walk(ast.parse(path.read_text())))
    for folder in ("app", "worker")
    for path in (ROOT / folder).rglob("*.py")
}


def files_with(condition):
    return sorted(path for path, nodes in SOURCE.items() if any(map(condition, nodes)))


def outside(paths, *folders):
    return [path for path in paths if not path.startswith(folders)]


def test_a_principal_is_always_named_and_never_ambient():
    assert files_with(lambda node: isinstance(node, ast.ImportFrom) and node.module == "contextvars") == ["app/logs.py"]
    assert {"name", "scopes", "limits"} <= {field.name for field in fields(Principal) if field.default is MISSING}

    def may_be_left_out(node):
        return isinstance(node, ast.arguments) and re.search(r"principal: [^,]*(None|=)", ast.unparse(node))

    def makes_an_operator(node):
        return isinstance(node, ast.Attribute) and node.attr == "operator"

    assert files_with(may_be_left_out) == []
    assert outside(files_with(makes_an_operator), "app/cli/") == ["app/api/keyring.py", "app/services/training/jobs.py"]


def test_only_the_probes_declare_no_scope_and_a_route_cannot_forget_to():
    routes = [route for router in ROUTERS for route in router.routes]
    assert {route.path for route in routes if not isinstance(route, GuardedRoute)} == {"/health/live", "/health/ready"}
    with pytest.raises(TypeError, match="declares no scope"):
        keyed_router("Open").get("/open")(lambda: None)


def test_only_a_kinds_own_folder_asks_which_kind_it_is():
    def compares_a_kind(node):
        tested = isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.In | ast.NotIn)
        parts = ast.walk(node) if tested or isinstance(node, ast.MatchValue) else ()
        return any(isinstance(part, ast.Constant) and part.value in KINDS for part in parts)

    assert outside(files_with(compares_a_kind), *(f"app/services/{kind}/" for kind in KINDS)) == []


def test_only_the_methods_own_folder_names_one_that_is_not_the_default():
    def names_one(node):
        return isinstance(node, ast.Constant) and node.value in list(METHODS)[1:]

    assert outside(files_with(names_one), "app/core/cognitive/fairness/") == []


def test_no_two_classes_share_a_name_and_no_folder_is_crowded():
    classes = Counter(node.name for nodes in SOURCE.values() for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in classes.items() if count > 1] == []
    folders = Counter(Path(path).parent for path in SOURCE if not path.endswith("__init__.py"))
    assert [folder for folder, count in folders.items() if count > 14] == []
