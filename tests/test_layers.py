"""Imports run one way."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import fullcond

PACKAGE = Path(fullcond.__file__).parent
LAYERS = [
    ["errors", "_kernels"],
    ["arguments", "registry", "extension"],
    ["indexing"],
    ["expr"],
    ["dataflow"],
    ["distributions"],
    ["frontends", "data"],
    ["graph"],
    ["conditionals", "likelihood"],
    ["gibbs"],
    ["plan"],
    ["compiler"],
    ["run"],
    ["search"],
    ["classical"],
    ["spec"],
    ["results"],
    ["teach"],
    ["sampling"],
    ["model"],
    ["teach.calibration", "teach.sweeps.geweke"],  # these take a whole model, and fit it again and again
    ["extend", "loading", "examples", "exercises", "tutorials"],
    ["assignments"],
    ["r"],
    ["cli", "__init__", "__main__"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.stem.isidentifier()  # the numbered tutorials are scripts, which use the package as any user does
}


def imported(node):
    """The modules that some code imports, in functions and only for their types too."""
    if isinstance(node, ast.ImportFrom | ast.Import):
        assert not getattr(node, "level", 0), "imports are absolute"
        for alias in node.names:
            package, _, name = ".".join(filter(None, [getattr(node, "module", ""), alias.name])).partition(".")
            if package == "fullcond":
                yield name if name in MODULES or name in LEVEL else name.rpartition(".")[0] or "__init__"
    else:
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


IMPORTS = {name: set(imported(ast.parse(path.read_text("utf-8")))) for name, path in MODULES.items()}


def layer_of(module):
    return module if module in LEVEL else module.partition(".")[0]


@pytest.mark.parametrize("layer", [name for name in LEVEL if name != "_kernels"])
def test_a_layer_imports_only_those_below_it(layer):
    modules = [module for module in MODULES if layer_of(module) == layer]
    assert modules
    for module in modules:
        above = {name for name in IMPORTS[module] if LEVEL[layer_of(name)] > LEVEL[layer]}
        assert not above, f"{module} imports {above}"


def test_no_modules_import_one_another():
    TopologicalSorter(IMPORTS).prepare()


def test_a_cycle_inside_a_folder_would_be_seen():
    backwards = set(imported(ast.parse("def late():\n    from fullcond.graph import graph")))
    with pytest.raises(CycleError):
        TopologicalSorter(IMPORTS | {"graph.rows": backwards}).prepare()


def test_every_part_has_a_layer():
    assert set(map(layer_of, MODULES)) <= LEVEL.keys()
