// Non-centred.
data {
  int n, J;
  array[n] int group;
  vector[n] pop, tools;
}
parameters {
  real mean_intercept, mean_slope;
  real<lower=0, upper=10> sd_intercept, sd_slope, sd_tools;
  vector<offset=mean_intercept, multiplier=sd_intercept>[J] intercept;
  vector<offset=mean_slope, multiplier=sd_slope>[J] slope;
}
model {
  tools ~ normal(intercept[group] + slope[group] .* pop, sd_tools);
  intercept ~ normal(mean_intercept, sd_intercept);
  slope ~ normal(mean_slope, sd_slope);
  mean_intercept ~ normal(0, 10);
  mean_slope ~ normal(0, 10);
}
