data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  real a, b;
}
transformed parameters {
  real root;
  vector[N] mu;
  real highest = negative_infinity();
  if (a > 0) root = sqrt(a);
  else root = log1p(-a);
  for (n in 1:N) {
    if (n > 1 && x[n - 1] > 0) mu[n] = b * x[n - 1];
    else if (k[n] == 0) mu[n] = root;
    else mu[n] = a > b ? log(a - b) : -1;
    if (mu[n] > highest) highest = mu[n];
  }
  if (b < -0.6) reject("b is too low: ", b);
}
model {
  if (a < 0) b ~ normal(0, -a);
  else b ~ normal(1, 2);
  a ~ normal(highest, 3);
  for (n in 1:N) {
    if (k[n] > 0) y[n] ~ normal(mu[n], 1);
    else target += normal_lcdf(y[n] | mu[n], 1);
  }
}
