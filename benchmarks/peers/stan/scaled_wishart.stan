// Non-centred. BUGS's Precision ~ dwish(Identity, df) is inverse(Precision) ~ inv_wishart(df, Identity).
data {
  int n, J, K, df;
  array[n] int group;
  vector[n] tools;
  matrix[K, K] Identity;
  matrix[n, K] design;
}
transformed data {
  matrix[K, K] L_W = cholesky_decompose(Identity);
}
parameters {
  real<lower=0, upper=10> sd_tools;
  vector<lower=0, upper=10>[K] stretch;
  vector[K] mean_coef;  // stretch .* typical
  cholesky_factor_cov[K] L;
  matrix[J, K] z;
}
transformed parameters {
  matrix[J, K] coef = rep_matrix(mean_coef', J) + z * diag_pre_multiply(stretch, L)';
}
model {
  tools ~ normal(rows_dot_product(coef[group], design), sd_tools);
  to_vector(z) ~ std_normal();
  mean_coef ~ normal(0, 10 * stretch);
  L ~ inv_wishart_cholesky(df, L_W);
}
generated quantities {
  vector[K] sd_coef = stretch .* sqrt(rows_dot_self(L));
  matrix[K, K] correlation = tcrossprod(diag_pre_multiply(stretch ./ sd_coef, L));
}
