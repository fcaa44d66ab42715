"""The methods of `Model` that show its work."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fullcond.data import Data
    from fullcond.plan.derivations import Derivations
    from fullcond.plan.plan import Plan
    from fullcond.teach.derivation import Constants
    from fullcond.teach.document import Derivation
    from fullcond.teach.numbers import FullConditional


class Teaching:
    code: str
    data: Data
    _derivations: Derivations

    if TYPE_CHECKING:

        def plan(self, kind: str = "auto") -> Plan: ...

    def explain(self, node: str | None = None, *, constants: Constants = "written") -> Derivation:
        """The derivation of a node's full conditional or, with no node, the whole Gibbs sampler as one handout.

        `node` is such as "rate", "rate[3]" or "rate[i]". With constants="symbols" the numbers in the node's prior
        become letters, and with "numbers" every named constant becomes its value.
        """
        from fullcond.teach.explain import explain_node, handout

        if node is None:
            return handout(self._derivations, self.plan().steps, constants)
        return explain_node(self._derivations, node, constants)

    def conditional(self, node: str, at: Any) -> FullConditional:
        """A node's full conditional, given the values in the mapping `at` for the nodes that it depends on."""
        from fullcond.teach.conditional import conditional_at

        return conditional_at(self._derivations, node, at)
