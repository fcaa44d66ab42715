// As rethinking's ulam writes a link, and effects that vary together.
data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  vector[G] b_group, a_group;
  real a, b;
  vector<lower=0>[2] sigma;
  corr_matrix[2] Rho;
}
model {
  vector[N] lambda;
  Rho ~ lkj_corr(2);
  sigma ~ exponential(1);
  b ~ normal(0, 1);
  a ~ normal(0, 1);
  {
    array[G] vector[2] YY;
    vector[2] MU;
    MU = [a, b]';
    for (j in 1:G) YY[j] = [a_group[j], b_group[j]]';
    YY ~ multi_normal(MU, quad_form_diag(Rho, sigma));
  }
  for (i in 1:N) {
    lambda[i] = a_group[g[i]] + b_group[g[i]] * x[i];
    lambda[i] = exp(lambda[i]);
  }
  k ~ poisson(lambda);
}
generated quantities {
  vector[N] log_lik, lambda;
  for (i in 1:N) {
    lambda[i] = a_group[g[i]] + b_group[g[i]] * x[i];
    lambda[i] = exp(lambda[i]);
  }
  for (i in 1:N) log_lik[i] = poisson_lpmf(k[i] | lambda[i]);
}
