"""The tables of cases. Each has its model in models/, and its rewrites for PyMC and perhaps Stan in peers/."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import data, shapes
from benchmarks.job import CACHE, HERE, Job, digest


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], data.Data]
    credit: str
    watch: str
    draws: int = 5000
    for_peer: dict[str, dict[str, Any]] = field(default_factory=dict)  # what differs in a peer's job
    unable: tuple[str, ...] = ()  # the peers that cannot run it
    start: Callable[[data.Data], data.Data] | None = None  # for JAGS
    needs_start: bool = False  # fullcond gets it too

    @property
    def model(self) -> Path:
        return HERE / "models" / f"{self.name}.bug"

    def runs_in(self, peer: str) -> bool:
        return self.name in HEADLINE if peer == "stan" else peer not in self.unable

    def job(self) -> Job:
        given = self.load()
        inits = self.start and _stored(f"{self.name}_inits", self.start(given))
        watch = tuple(self.watch.split())
        return Job(self.name, self.model, _stored(self.name, given), watch, inits, self.needs_start, draws=self.draws)

    def with_chimpanzees(self, path: Path | None) -> Case:
        if path is None or self.name != "chimpanzees":
            return self
        return replace(self, load=partial(data.chimpanzees, path), credit="Silk et al. 2005 (R package rethinking)")


def _stored(stem: str, values: data.Data) -> Path:
    """Writes the values to the cache, under a name that changes with them."""
    text = data.as_json(values)
    path = CACHE / "data" / f"{stem}_{digest(text)}.json"
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def _in_jags(**changes: int) -> dict[str, dict[str, Any]]:
    return {"jags": changes, "jags-glm": changes}


def _simulated(name: str) -> tuple[Callable[[], data.Data], str]:
    return lambda: data.simulated()[name], "simulated"


def _societies(*names: str) -> tuple[Callable[[], data.Data], str]:
    return partial(data.societies, *names), _TOOLS


_TOOLS = "a ten-row teaching table, after the Oceanic tool kits of Kline and Boyd 2010"
_ANES = "American National Election Studies 1996 (statsmodels)"
_SCORES = data.SCORES.copy, "ten test scores, a teaching example"
_LINES = "intercept slope mean.intercept sd.intercept sd.tools"
_SLOPES = "b.pop b.contact b.both"
_DENSE = {"stan": {"dense": True}, "nutpie": {"dense": True}}  # where a pilot run favoured it
_LARGE = 1000  # draws

# fmt: off
HEADLINE = {case.name: case for case in [
    # What a first course teaches.
    Case("marriages", data.MARRIAGES.copy, "marriages per 1,000 people in Italy, 1936-1951 (Gill 2002)",
         "alpha beta lambda"),
    Case("ideology", data.ideology, _ANES, "centre within grand.mean between"),
    Case("normal_precision", *_SCORES, "level precision spread"),
    Case("normal_sigma", *_SCORES, "level spread"),
    Case("railtrail", data.railtrail, "Pioneer Valley Planning Commission (R package mosaicData)",
         "base shift[2] slope spread"),
    Case("tech_poisson", *_societies("pop", "contact"), _SLOPES, for_peer=_DENSE),
    Case("tech_poisson_intercept", *_societies("pop", "contact"), f"intercept {_SLOPES}", for_peer=_DENSE),
    Case("tech_glmm", *_societies("pop", "contact", "group", "J"), f"intercept sd.intercept {_SLOPES}",
         for_peer=_DENSE),
    Case("varying_intercept", *_societies("pop", "group", "J"), _LINES, for_peer=_DENSE),
    Case("varying_slopes", *_societies("pop", "group", "J"), f"{_LINES} mean.slope sd.slope"),
    Case("correlated_slopes", *_societies("pop", "group", "J"), f"{_LINES} mean.slope sd.slope correlation"),
    Case("scaled_wishart", data.societies_with_design, _TOOLS,
         "coef mean.coef sd.coef sd.tools correlation[1,2] correlation[1,3] correlation[2,3]"),
    Case("cafes", *_simulated("cafes"), "effect morning change sd.cafe Corr[1,2] sd.wait",
         for_peer={"nutpie": {"dense": True}}),
    Case("chimpanzees", data.simulated_chimpanzees, "simulated, in the design of Silk et al. 2005",
         "baseline actor.effect block.effect sd.actor sd.block "
         "Corr.actor[1,2] Corr.actor[3,4] Corr.block[1,2] Corr.block[3,4]",
         unable=("jags", "jags-glm")),  # it has no dlkj
    # From the wider field.
    Case("eight_schools", data.SCHOOLS.copy, "Rubin 1981", "theta mu tau"),
    Case("radon", data.radon, "Price, Nero and Gelman 1996 (R package HLMdiag)", "B g sigma.y sigma.B rho"),
    Case("theophylline", data.theophylline, "Boeckmann, Sheiner and Beal 1994 (R package datasets)",
         "mu omega sigma lka lV"),
    Case("nile", data.nile, "Durbin and Koopman 2001 (R package datasets)", "level sigma.level sigma.y"),
    Case("mixture", *_simulated("mixture"), "mu sigma w", _LARGE),
    Case("claims", *_simulated("claims"), "alpha beta theta[1] theta[2] theta[3]", _LARGE),
    Case("grouseticks", data.grouseticks, "Elston et al. 2001 (R package lme4)", "b sigma location", _LARGE),
    Case("verbagg", data.verbagg, "De Boeck and Wilson 2004 (R package lme4)", "b sigma item", _LARGE),
    Case("insteval", data.insteval, "ETH Zurich lecture evaluations (R package lme4)", "b0 b1 sigma sigma.y dept",
         _LARGE, for_peer={
             "jags": {"chains": 2},  # JAGS's runs are cut to under five CPU minutes
             "jags-glm": {"chains": 2, "warmup": 100, "draws": 400},
             "stan": {"retime": False},  # the gradients dwarf the output
         }),
]}

# The peer that is fastest in a run of them all, where that is not nutpie.
FASTEST = {
    "marriages": "stan", "railtrail": "stan", "correlated_slopes": "stan", "scaled_wishart": "stan",
    "chimpanzees": "stan", "nile": "jags", "ideology": "jags-glm", "normal_precision": "jags-glm",
    "normal_sigma": "jags-glm", "varying_slopes": "jags-glm",
}

# Models of other shapes. JAGS's runs are cut to about a CPU minute, with the same share of warm-up.
SHAPES = {case.name: case for case in [
    Case("frailty", shapes.frailty, "Huster, Brookmeyer and Self 1989 (R package survival)", "b shape sigma", _LARGE,
         start=shapes.frailty_start),
    Case("occupancy", shapes.occupancy, "simulated", "a b occupied", _LARGE, start=shapes.occupancy_start),
    Case("hidden_markov", shapes.hidden_markov, "simulated", "mu sigma P", _LARGE, start=shapes.hidden_markov_start),
    Case("volatility", shapes.volatility, "the S&P 500's daily returns, 1996-1999 (R package MASS)",
         "mu phi sigma h[1] h[500] h[1000]", _LARGE),
    Case("change_point", shapes.change_point, "Jarrett 1979 (R package boot)", "last rate b"),
    Case("ordinal", shapes.ordinal, _ANES, "b cutpoint", _LARGE, _in_jags(chains=2, warmup=150, draws=150),
         start=shapes.ordinal_start),
    Case("spline", shapes.spline, "Silverman 1985 (R package MASS)", "b sigma.y sigma.b"),
    Case("spatial", shapes.spatial, "simulated", "b rho sigma risk", for_peer=_in_jags(warmup=250, draws=1250)),
    Case("factor", shapes.factor, "Revelle, Wilt and Rosenthal 2010 (R package psych)", "free nu sigma Sigma", _LARGE,
         _in_jags(chains=2, warmup=500, draws=500), start=shapes.factor_start, needs_start=True),
    Case("meta_analysis", shapes.meta_analysis, "Colditz et al. 1994 (R package HSAUR)",
         "effect sigma delta delta.new"),
    Case("wide_regression", shapes.wide_regression, "simulated", "a b sigma.y sigma.b", _LARGE,
         _in_jags(chains=2, warmup=50, draws=50)),
    Case("item_response", shapes.item_response, "simulated", "discrimination difficulty mu sigma", _LARGE,
         _in_jags(chains=2, warmup=250, draws=250)),
]}
# fmt: on
CASES = HEADLINE | SHAPES
