"""Each layer imports only from itself and from those above it, as CONTRIBUTING lists them."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "pujax"
LAYERS = [
    {"checks", "files"},
    {"backend"},
    {"nets", "objectives", "pmd", "prior", "metrics"},
    {"data"},
    {"methods"},
    {"stopping", "training", "parallel", "checkpoints", "driver"},
    {"features"},
    {"classify"},
    {"intensity"},
    {"storage"},
    {"estimator", "plots", "reports", "datasets", "cli", "__init__", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = sorted(ROOT.rglob("*.py"))
PEERS = {"pulearn", "pu_toolbox", "pygam", "KDEpy", "benchmarks"}


def place(path):
    return path.relative_to(ROOT).parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", sorted({place(path) for path in SOURCES}))
def test_a_layer_imports_only_from_those_above_it(layer):
    for path in (path for path in SOURCES if place(path) == layer):
        for package, *parts in imports(path):
            assert package not in PEERS, path
            if package == "pujax":
                used = parts[0] if parts and parts[0] in DEPTH else "__init__"
                assert DEPTH[used] <= DEPTH[layer], f"{path} imports {used}"


def test_only_the_backend_asks_which_device_it_is_on():
    questions = ("default_backend", "platform_dependent", "device_kind", ".platform ")
    asking = {place(path) for path in SOURCES if any(word in path.read_text("utf-8") for word in questions)}
    assert asking == {"backend"}
