// Non-centred, with the 2 x 2 Cholesky factor written out.
data {
  int n, J;
  array[n] int group;
  vector[n] pop, tools;
}
parameters {
  real mean_intercept, mean_slope;
  real<lower=0, upper=10> sd_intercept, sd_slope, sd_tools;
  real<lower=-1, upper=1> correlation;
  vector[J] z0, z1;
}
transformed parameters {
  vector[J] intercept = mean_intercept + sd_intercept * (correlation * z1 + sqrt(1 - square(correlation)) * z0);
  vector[J] slope = mean_slope + sd_slope * z1;
}
model {
  tools ~ normal(intercept[group] + slope[group] .* pop, sd_tools);
  z0 ~ std_normal();
  z1 ~ std_normal();
  mean_intercept ~ normal(0, 10);
  mean_slope ~ normal(0, 10);
}
