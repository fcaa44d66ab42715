"""The methods of `Model` that show its work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fullcond.data import Data
    from fullcond.plan.derivations import Derivations
    from fullcond.plan.plan import Plan
    from fullcond.teach.checking.variation import Worlds
    from fullcond.teach.checking.verdict import Verdict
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

    @cached_property
    def _worlds(self) -> Worlds:
        from fullcond.teach.checking.variation import Worlds

        return Worlds(self.code, self._derivations)

    def check(
        self,
        node: str,
        answer: str | Callable[..., Any] | None = None,
        general: bool = False,
        *,
        log_kernel: str | Callable[..., Any] | None = None,
        draw: Callable[..., Any] | None = None,
    ) -> Verdict:
        """Mark a full conditional that was derived by hand, and say what is wrong with it.

        `answer` is BUGS text, such as "dgamma(a + y[i], b + 1)", or a function of the state that returns a scipy
        distribution. The state maps names to values, data included. Or give `log_kernel`, as BUGS text or a function
        of (x, state); or `draw`, a function of (state, rng). If `general`, a formula must also hold for other data.
        """
        from fullcond.teach.checking.verdict import judged, question_of

        question = question_of(node, answer, log_kernel, draw)
        verdict = judged(self._worlds, question, node, general)
        return replace(verdict, explain=partial(self.explain, question.about(self._derivations.graph, node)))

    def conditional(self, node: str, at: Any) -> FullConditional:
        """A node's full conditional, given the values in the mapping `at` for the nodes that it depends on."""
        from fullcond.teach.conditional import conditional_at

        return conditional_at(self._derivations, node, at)
