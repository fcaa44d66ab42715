"""What the teaching methods of one model share."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from fullcond.errors import FullcondError
from fullcond.plan.derivations import Derivations
from fullcond.spec import ModelSpec
from fullcond.teach.predictive import as_taught

if TYPE_CHECKING:
    from fullcond.teach.trials.models import TrialModels


class Teacher:
    """A model as a course treats it, and the states at which answers about it are tried."""

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    @cached_property
    def derivations(self) -> Derivations:
        return as_taught(self.spec.code, self.spec.derivations)

    @cached_property
    def trial_models(self) -> TrialModels:
        from fullcond.teach.trials.models import TrialModels

        return TrialModels(self.spec.code, self.derivations)

    def require_sound_pairs(self) -> None:
        """Refuse to go on with a pair of the user's that disagrees with the log joint."""
        if self.spec.graph.registry.extensions and self._fault_in_pairs:
            raise FullcondError(self._fault_in_pairs)

    @cached_property
    def _fault_in_pairs(self) -> str | None:
        from fullcond.teach.checking.pairs import fault_in_users_pairs

        return fault_in_users_pairs(self.trial_models)
