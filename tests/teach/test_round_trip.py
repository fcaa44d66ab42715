"""Whatever `explain` prints can be handed back, as text or as LaTeX, and every line of it is right."""

import numpy as np
import pytest

from fullcond.graph.relations import Role
from teach.test_reading import model_named


def nodes_of(model):
    """Each unknown, or one of its nodes if they do not all have the same derivation."""
    nodes = {}
    for factor in model.spec.graph.with_role(Role.LATENT):
        name = factor.variable.name
        is_uniform = str(model.explain(name)).count("The full conditional of") == 1 and not np.any(
            factor.variable.values > -np.inf
        )
        nodes[name] = name if is_uniform else factor.node_name(factor.rows.size // 2)
    return nodes.values()


def assert_read_back(model, node):
    derivation = model.explain(node)
    for text in (str(derivation), derivation.latex):
        verdict = model.check_derivation(node, text, notation="bugs")
        assert verdict.ok, f"{verdict}\n{text}"


@pytest.mark.parametrize("name", ["coin", "gaps", "mixture", "regression", "eggs"])
def test_a_derivation_is_read_back(name):
    for node in nodes_of(model_named(name)):
        assert_read_back(model_named(name), node)
