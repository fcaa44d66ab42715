// Centred: ten visits pin down each cafe. The bivariate normal is written as intercept, then slope given intercept.
data {
  int N, J;
  array[N] int cafe;
  vector[N] afternoon, wait;
}
parameters {
  vector[J] intercept, slope;
  real morning, change;
  vector<lower=0>[2] sd_cafe;
  real<lower=-1, upper=1> rho;
  real<lower=0> sd_wait;
}
model {
  wait ~ normal(intercept[cafe] + slope[cafe] .* afternoon, sd_wait);
  intercept ~ normal(morning, sd_cafe[1]);
  slope ~ normal(change + rho * sd_cafe[2] / sd_cafe[1] * (intercept - morning), sd_cafe[2] * sqrt(1 - square(rho)));
  target += log1m(square(rho));  // LKJ(2) for K = 2
  sd_cafe ~ exponential(1);
  morning ~ normal(5, 2);
  change ~ normal(-1, 0.5);
  sd_wait ~ exponential(1);
}
generated quantities {
  matrix[J, 2] effect = append_col(intercept, slope);
  matrix[2, 2] Corr = [[1, rho], [rho, 1]];
}
