data {
  int n;
  vector[n] score;
}
parameters {
  real level;
  real<lower=0> precision;
}
transformed parameters {
  real spread = inv_sqrt(precision);
}
model {
  score ~ normal(level, spread);
  level ~ normal(75, sqrt(50));
  precision ~ gamma(5, 150);
}
