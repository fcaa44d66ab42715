functions {
  int pairs(int n) {
    int count = 0;
    for (i in 2:n) count += i - 1;
    return count;
  }
}
data {
  int N, G;
  vector[N] x, y;
  array[N] int g, k;
}
parameters {
  real a;
  real<lower=0, upper=positive_infinity()> s;
  vector[pairs(G)] u;
  ordered[2] cuts;
  array[2] cholesky_factor_corr[G] L;
  array[2] simplex[G] p;
}
transformed parameters {
  real total = 0;
  if (a > 0) {
    int last = k[2] + 1;
    vector[last] part;
    for (i in 1:last) part[i] = a * x[i];
    total = sum(part);
  }
}
model {
  cuts[2] ~ normal(1, 1);
  cuts[1] ~ normal(cuts[2], 1);
  p[2] ~ dirichlet(rep_vector(s, G));
  g ~ ordered_probit(a * x + total, cuts);
  k[1:3] ~ multinomial_logit(u);
  k[4:6] ~ dirichlet_multinomial(s * p[1]);
  for (j in 1:2) u ~ multi_student_t_cholesky(4, p[j], L[j]);
  y ~ pareto_type_2(-s, s, std_normal_qf(0.9));
  target += discrete_range_lpmf(k | 0, 5) * a;
}
