// Centred and collinear: run with the dense metric.
data {
  int n, J;
  array[n] int group, tools;
  vector[n] pop, contact;
}
transformed data {
  matrix[n, 3] X = append_col(append_col(pop, contact), pop .* contact);
}
parameters {
  real<lower=0> sd_intercept;
  vector[J] intercept;
  real<multiplier=0.1> b_pop, b_contact, b_both;
}
model {
  vector[3] beta = [b_pop, b_contact, b_both]';
  tools ~ poisson_log_glm(X, intercept[group], beta);
  intercept ~ normal(0, sd_intercept);
  sd_intercept ~ exponential(1);
  beta ~ std_normal();
}
