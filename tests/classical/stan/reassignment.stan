data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  real a;
  vector[G] u;
}
transformed parameters {
  vector[N] mu = rep_vector(a, N);
  vector[G] by_group = rep_vector(0, G);
  matrix[G, G] m = rep_matrix(a, G, G);
  vector[G] swapped = u;
  real smooth = 0;
  real total = 1;
  for (n in 1:N) {
    mu[n] += u[g[n]];
    mu[n] = inv_logit(mu[n]);
    by_group[g[n]] += mu[n];
    smooth = a * smooth + x[n];
    total -= mu[n] * x[n];
  }
  mu[2:4] *= 2;
  mu[{7, 1, 7}] = u;
  for (n in 2:N) mu[n] += 0.5 * mu[n - 1];
  for (n in 1:(N - 1)) mu[N - n] -= 0.1 * mu[N - n + 1];
  for (n in 1:(N - 1)) mu[n] += 0.2 * mu[n + 1];
  for (r in 1:G) {
    m[r, r] += 1;
    for (c in (r + 1):G) {
      m[r, c] = u[r] * m[r, c - 1];
      m[c, r] = m[r, c] - 1;
    }
  }
  m[2] = m[1] + m[3];
  m[:, 1] .*= u;
  for (r in 1:(G - 1)) {
    real held = swapped[r];
    swapped[r] = swapped[r + 1];
    swapped[r + 1] = held;
  }
  for (r in 1:2) swapped = m * swapped / 3;
}
model {
  a ~ normal(0, 1);
  u ~ normal(0, 1);
  y ~ normal(mu + by_group[g] + swapped[g] + smooth / 9 + total, 2);
}
