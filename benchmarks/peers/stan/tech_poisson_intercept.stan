// Collinear: run with the dense metric.
data {
  int n;
  vector[n] pop, contact;
  array[n] int tools;
}
transformed data {
  matrix[n, 3] X = append_col(append_col(pop, contact), pop .* contact);
}
parameters {
  real<multiplier=0.1> intercept, b_pop, b_contact, b_both;
}
model {
  vector[3] beta = [b_pop, b_contact, b_both]';
  tools ~ poisson_log_glm(X, intercept, beta);
  intercept ~ normal(0, 0.1);
  beta ~ std_normal();
}
