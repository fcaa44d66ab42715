// Centred, with the rows sorted by group so that each group is one vectorised statement.
data {
  int N;
  vector[N] position;
  array[N] int party;
}
transformed data {
  vector[N] y = position[sort_indices_asc(party)];
  array[3] int size_of = rep_array(0, 3);
  for (j in party) size_of[j] += 1;
  array[3] int last = cumulative_sum(size_of);
}
parameters {
  vector[3] centre;
  vector<lower=0>[3] within;
  real grand_mean;
  real<lower=0> between;
}
model {
  for (j in 1:3) y[last[j] - size_of[j] + 1:last[j]] ~ normal(centre[j], inv_sqrt(within[j]));
  centre ~ normal(grand_mean, inv_sqrt(between));
  within ~ gamma(0.1, 0.1);
  grand_mean ~ normal(4, 10);
  between ~ gamma(0.1, 0.1);
}
