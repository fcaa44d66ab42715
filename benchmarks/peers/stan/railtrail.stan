// The predictors are centred; base is recovered from the intercept at their means.
data {
  vector[90] riders, day, heat;
}
transformed data {
  row_vector[2] centre = [mean(day - 1), mean(heat)];
  matrix[90, 2] design = append_col(day - 1, heat) - rep_matrix(centre, 90);
}
parameters {
  real<offset=mean(riders), multiplier=10> middle;
  real<multiplier=10> b2;
  real slope;
  real<lower=0, upper=200> spread;
}
transformed parameters {
  real base = middle - centre[1] * b2 - centre[2] * slope;
}
model {
  riders ~ normal_id_glm(design, middle, [b2, slope]', spread);
  target += normal_lupdf(base | 0, 200);
  b2 ~ normal(0, 200);
  slope ~ normal(0, 20);
}
generated quantities {
  vector[2] shift = [0, b2]';
}
