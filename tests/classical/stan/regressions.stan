data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
transformed data {
  matrix[N, 2] X = append_col(x, square(x));
  matrix[N, 2] Q = qr_thin_Q(X);
  array[N] int any;
  array[N] vector[2] points;
  for (n in 1:N) {
    any[n] = k[n] > 0;
    points[n] = X[n]';
  }
}
parameters {
  real a;
  vector[2] b;
  real<lower=0> s, l;
  ordered[G - 1] cuts;
  matrix[2, G] B;
}
transformed parameters {
  matrix[N, N] K = gp_exp_quad_cov(to_array_1d(x), s, l) + gp_matern32_cov(points, s, l);
  K += gp_matern52_cov(points, s, {l, s}) + gp_exponential_cov(to_array_1d(x), to_array_1d(x), s, l);
}
model {
  target += std_normal_lpdf(to_vector(B));
  y ~ normal_id_glm(Q, a, qr_thin_R(X) * b, s);
  any ~ bernoulli_logit_glm(X, a, b);
  k ~ poisson_log_glm(X, a * x, b);
  target += neg_binomial_2_log_glm_lpmf(k | X, a, b, s);
  target += binomial_logit_glm_lpmf(k | rep_array(6, N), X, a, b);
  g ~ categorical_logit_glm(X, B[1]', B);
  g ~ ordered_logistic_glm(X, b, cuts);
  x ~ multi_normal(rep_vector(a, N), add_diag(K, 0.1));
}
