functions {
  real power(real base, int n);
  real power(real base, int n) {
    if (n == 0) return 1;
    return base * power(base, n - 1);
  }
  int first_above(vector v, real level) {
    for (n in 1:size(v)) {
      if (v[n] > level) return n;
    }
    return 0;
  }
  real clipped(real v) {
    if (v < -0.2) return -0.2;
    if (v > 0.3) return 0.3;
    return v;
  }
  vector clipped(vector v) {
    vector[rows(v)] result;
    for (n in 1:rows(v)) result[n] = clipped(v[n]);
    return result;
  }
  void shrink_lp(real v) {
    v ~ normal(0, 2);
  }
}
data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
transformed data {
  int halvings = 0;
  int left = 100;
  array[N] int digits;
  while (left > 1) {
    left = left %/% 2;
    halvings += 1;
  }
  for (n in 1:N) {
    int rest = k[n] * 37;
    digits[n] = 0;
    while (rest > 0) {
      rest = rest %/% 10;
      digits[n] += 1;
    }
  }
}
parameters {
  real a;
  vector[halvings] u;
}
transformed parameters {
  real total = 0;
  for (n in 1:N) {
    if (k[n] == 0) continue;
    if (total > 0.5) break;
    total += a * x[n] + digits[n] / 10.0;
  }
}
model {
  shrink_lp(a);
  for (v in u) v ~ normal(0, 1);
  for (v in y) v ~ normal(power(a, 3) + sum(clipped(u)) + total, first_above(x, 0.8) + first_above(x, a));
}
