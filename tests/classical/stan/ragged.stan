data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
transformed data {
  array[G] int count = rep_array(0, G);
  for (n in 1:N) count[g[n]] += 1;
}
parameters {
  vector[G] u;
  real<lower=max(y), upper=9> top;
  real slope;
}
model {
  int start = 1;
  real lp = 0;
  for (j in 1:G) {
    segment(x, start, count[j]) ~ normal(u[j], 1);
    for (n in start:(start + count[j] - 1)) lp += poisson_log_lpmf(k[n] | u[j] + slope * n);
    start += count[j];
  }
  u ~ normal(mean(x), 10 * sd(x));
  y ~ uniform(0, top);
  target += lp + normal_lupdf(slope | 0, 1) + sum(u[2:1]);
}
