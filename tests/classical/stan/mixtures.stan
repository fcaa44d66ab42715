functions {
  real inflated_lpmf(int k, real zero, real rate) {
    if (k == 0) return log_sum_exp(log(zero), log1m(zero) - rate);
    return log1m(zero) + poisson_lpmf(k | rate);
  }
}
data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  ordered[2] m;
  real<lower=0, upper=1> w;
  simplex[2] p;
  real<lower=0> s;
}
transformed parameters {
  vector[2] forward = log(p);
  for (n in 1:N) {
    vector[2] next;
    for (j in 1:2) next[j] = log_mix(w, forward[j], forward[3 - j]) + normal_lpdf(x[n] | m[j], s);
    forward = next;
  }
}
model {
  m ~ normal(0, 2);
  target += log_sum_exp(forward);
  for (n in 1:N) {
    k[n] ~ inflated(w, s);
    target += log_mix(p, [normal_lpdf(y[n] | m[1], s), gumbel_lpdf(y[n] | m[2], s)]');
    target += normal_lpdf(y[n] | m[2], s) - normal_lccdf(0 | m[2], s);
  }
  target += weibull_lccdf(y | s, 2) + gamma_lcdf(y | 2, s) + student_t_lccdf(y | 3, m[1], s);
  target += poisson_lccdf(k | s) + binomial_lcdf(k | 6, w) + log(exponential_cdf(y | s));
  y ~ skew_normal(m[1], s, m[2]);
  y ~ exp_mod_normal(m[1], s, 2 * w);
  y ~ frechet(s, 2 * w);
  y ~ rayleigh(s);
  y ~ loglogistic(s, 2 * w);
}
