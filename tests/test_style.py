"""The two rules of style that ruff cannot check."""

import ast
from collections import Counter

from tests.support.pages import ROOT

SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text("utf-8"))
    for folder in ("streamfim", "plugins/streamfim_plugins")
    for path in (ROOT / folder).rglob("*.py")
}


def is_packed(node):
    """Whether a statement is `a, b = x, y`, other than a swap."""
    if not (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)):
        return False
    if not isinstance(node.value, ast.Tuple):
        return False
    return sorted(map(ast.unparse, node.targets[0].elts)) != sorted(map(ast.unparse, node.value.elts))


def test_no_line_packs_several_assignments():
    assert is_packed(ast.parse("a, b = 1, 2").body[0])
    packed = [f"{path}:{node.lineno}" for path, tree in SOURCES.items() for node in ast.walk(tree) if is_packed(node)]
    assert packed == []


def test_no_two_public_classes_share_a_name():
    names = Counter(node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert names["Client"] == 1
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
