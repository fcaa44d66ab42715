data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  real a, b, c;
  real<lower=0> s, t;
  vector<lower=0>[2] v;
  simplex[G] p;
  sum_to_zero_vector[G] z;
  cholesky_factor_corr[G] L;
  cov_matrix[2] S;
  cholesky_factor_cov[2] F;
}
model {
  a ~ normal(b, 1);
  b ~ normal(a, 2);
  c ~ normal(0, 1);
  c ~ normal(x, 3);
  log(s) ~ normal(0, 1);
  target += -log(s);
  t ~ normal(a, s) T[-1, 6];
  v ~ multi_normal([a, b]', S);
  p ~ beta(2, 3);
  z ~ normal(0, s);
  z ~ multi_normal_cholesky(rep_vector(0, G), L);
  target += -trace(S) - sum(square(F));
  y ~ normal(a, sd(y));
  y[1] ~ normal(b, 1);
  for (n in 1:N) k[n] ~ poisson(t) T[0, 7];
  2 ~ poisson(s) T[1, ];
}
