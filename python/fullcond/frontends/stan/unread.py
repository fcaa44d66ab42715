"""What to say about a name that is not read: that it is Stan's and is lacking, or that it may be misspelt."""

from __future__ import annotations

import re
from collections.abc import Iterable

from fullcond.errors import ModelError, did_you_mean

_SOLVERS = {
    r"integrate_ode\w*|ode_\w+|dae(_tol)?": "solves differential equations",
    r"algebra_solver\w*|solve_(newton|powell)\w*": "solves algebraic equations",
    r"integrate_1d\w*": "integrates numerically",
    r"reduce_sum\w*|map_rect": "runs a function in parallel",
}
# From `stanc --dump-stan-math-signatures`, of Stan 2.39.
_LACKING = """
add arg bessel_first_kind bessel_second_kind beta_neg_binomial binary_log_loss conj csr_extract csr_extract_u
csr_extract_v csr_extract_w csr_matrix_times_vector csr_to_dense_matrix digamma divide eigendecompose eigendecompose_sym
eigenvalues eigenvalues_sym eigenvectors eigenvectors_sym elt_divide elt_multiply falling_factorial fft fft2
gaussian_dlm_obs generalized_inverse get_imag get_real gp_dot_prod_cov gp_periodic_cov hmm_hidden_state_prob hmm_latent
hmm_marginal hypergeometric hypergeometric_1F0 hypergeometric_2F1 hypergeometric_3F2 hypergeometric_pFq inv_erfc inv_fft
inv_fft2 inv_inc_beta lambert_w0 lambert_wm1 ldexp linspaced_int_array lkj_cov lmgamma log_modified_bessel_first_kind
matrix_exp matrix_exp_multiply matrix_power minus modified_bessel_first_kind modified_bessel_second_kind modulus
multi_gp multi_gp_cholesky multiply norm owens_t plus polar proj qr qr_Q qr_R qr_thin quantile rising_factorial
scale_matrix_exp_multiply singular_values skew_double_exponential std_normal_log_qf subtract svd svd_U svd_V target
to_complex trace_dot trace_gen_quad_form trace_quad_form trigamma uniform_simplex von_mises wiener yule_simon
"""


def refuse_solver(name: str) -> None:
    for pattern, purpose in _SOLVERS.items():
        if re.fullmatch(pattern, name):
            raise ModelError(f"Stan's `{name}` {purpose}, which fullcond does not do.")


def not_read(kind: str, name: str, known: Iterable[str]) -> ModelError:
    """The error for a function or a distribution."""
    if name in _LACKING.split() or re.fullmatch(r"(logical|complex|laplace)_\w+|\w+_((un)?constrain|jacobian)", name):
        return ModelError(f"Stan has the {kind} `{name}`, but it is not one that is read.")
    hint = " This looks like BUGS: read it with `Model.from_bugs`." if kind == "distribution" and name[0] == "d" else ""
    return ModelError(f"The {kind} `{name}` is not one that is read.{did_you_mean(name, known) or hint}")
