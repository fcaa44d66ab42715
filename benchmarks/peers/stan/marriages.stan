// Samples the mean alpha/beta in place of beta, which is strongly correlated with alpha.
data {
  array[16] int count;
}
parameters {
  real<lower=0> alpha, mean_lambda;
  vector<lower=0>[16] lambda;
}
transformed parameters {
  real beta = alpha / mean_lambda;
}
model {
  count ~ poisson(lambda);
  lambda ~ gamma(alpha, beta);
  alpha ~ gamma(1, 1);
  target += gamma_lupdf(beta | 1, 1) + log(beta / mean_lambda);
}
