// Two parameters, neither of which needs a change of form.
data {
  int n;
  vector[n] score;
}
parameters {
  real<lower=0> spread;
  real level;
}
model {
  spread ~ inv_gamma(5, 150);
  level ~ normal(75, 50);
  score ~ normal(level, spread);
}
