// Non-centred.
data {
  int n, J;
  array[n] int group;
  vector[n] pop, tools;
}
parameters {
  real mean_intercept, slope;
  real<lower=0, upper=10> sd_intercept, sd_tools;
  vector<offset=mean_intercept, multiplier=sd_intercept>[J] intercept;
}
model {
  tools ~ normal(intercept[group] + slope * pop, sd_tools);
  intercept ~ normal(mean_intercept, sd_intercept);
  mean_intercept ~ normal(0, 10);
  slope ~ normal(0, 10);
}
