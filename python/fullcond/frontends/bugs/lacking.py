"""The functions and distributions that some dialect has and fullcond lacks, with what to do instead."""

_WRITE_DENSITY = "Write its log density with `dloglik`, or define it as a class of your own."

REASONS = {
    "cut": "It blocks feedback, which no joint posterior describes; fit the two parts one after the other.",
    "D ode ode.block ode.solution piecewise": (
        "It belongs to OpenBUGS's differential equations, which are not solved here. Write the solution as a formula, "
        "or as small steps in a loop."
    ),
    "F integral solution nimIntegrate optim nimOptim": (
        "It belongs to the numerical integrals and solvers of OpenBUGS and NIMBLE. Write the result as a formula, or "
        "an integral as a sum over a grid."
    ),
    "replicate.post replicate.postM replicate.prior post.p.value prior.p.value p.valueM": (
        "OpenBUGS draws a replicate with it. Give a new node the same distribution, or call `fit.predict()`."
    ),
    "eigen.vals eigen nimEigen svd nimSvd mexp besselK": "It is a numerical routine of OpenBUGS, NIMBLE or JAGS.",
    "seq nimSeq numeric nimNumeric matrix nimMatrix array nimArray which": (
        "NIMBLE makes an array with it. Define the elements in a loop, or pass them as data."
    ),
    "forwardsolve backsolve": "NIMBLE solves triangular systems with it. Use `solve` on the whole symmetric matrix.",
    "dlkj_corr_cholesky": "It is NIMBLE's. Write `R[1:p, 1:p] ~ dlkj(p, eta)` and `U[1:p, 1:p] <- chol(R[, ])`.",
    "car.l1 car.normal.uncon mv.car.uncon": f"It is one of GeoBUGS's priors. {_WRITE_DENSITY}",
    "dmstate dnormmix": f"It is in JAGS's `msm` or `mix` module. {_WRITE_DENSITY}",
    "dwiener": f"It is in JAGS's `wiener` module. {_WRITE_DENSITY}",
    "dpolygene dtriangle dtrap dstable dzipf dweib3 djl.dnorm.trunc": (
        f"It is an addition to WinBUGS or OpenBUGS. {_WRITE_DENSITY}"
    ),
    "dCJS_ss dCJS_sv dCJS_vs dCJS_vv dOcc_s dOcc_v dHMM dHMMo dDHMM dDHMMo dNmixture_s dNmixture_v": (
        "It is in nimbleEcology. Write the latent states as nodes."
    ),
    "dCRP stick_breaking": "It is NIMBLE's Dirichlet process. Write out the stick breaking, with `dbeta` and `dcat`.",
}

LACKING = {name: reason for names, reason in REASONS.items() for name in names.split()}


def refusal(name: str) -> str:
    return f"fullcond does not have `{name}`. {LACKING[name]}"
