data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  real a;
  real<lower=0> s;
  vector[3] v;
  matrix[3, 3] M;
  cholesky_factor_corr[3] L;
}
transformed parameters {
  matrix[3, 3] S = add_diag(tcrossprod(M), 1);
  vector[30] numbers = [
    log1m_inv_logit(a), log1m_exp(-s), log_diff_exp(a + s, a), log_inv_logit_diff(a + s, a), exp2(a), cbrt(a),
    hypot(a, s), atan2(a, v[1]), erf(a), erfc(a), fdim(a, v[1]), fmod(a, s / 9), fma(a, s, 2), lmultiply(a, s),
    lbeta(s, 2), lchoose(s + 3, 2), choose(N, 3), log_rising_factorial(s, 2), log_falling_factorial(s + 3, 2),
    gamma_p(2, s), gamma_q(s, 2), inc_beta(s, 2, 0.3), int_step(a), asinh(a), norm1(v), distance(v, M[1]),
    quad_form(S, v), trace(M), log_determinant(S), lkj_corr_cholesky_lpdf(L | s)
  ]';
  array[8] vector[3] vectors = {
    log_softmax(v), reverse(v), sort_desc(v), S \ v, (v' / S)', mdivide_left_tri_low(L, v), columns_dot_self(M)',
    linspaced_vector(3, 1, 2)
  };
  matrix[2, 2] corner = block(M, 2, 1, 2, 2) + to_matrix(append_row(sub_col(M, 2, 3, 2), sub_row(M, 1, 2, 2)'), 2, 2);
  matrix[3, 3] precision = chol2inv(L);
}
model {
  a ~ normal(0, dims(M)[2]);
  s ~ exponential(1);
  v ~ std_normal();
  to_vector(M) ~ std_normal();
  target += wishart_cholesky_lpdf(cholesky_decompose(S) | 4, L);
  L ~ lkj_corr_cholesky(2);
}
