// Non-centred, with Cholesky factors.
functions {
  matrix effects(vector sigma, matrix chol, matrix z) {
    return (diag_pre_multiply(sigma, chol) * z)';
  }
}
data {
  int N;
  array[N] int left, actor, block, treatment;
}
transformed data {
  array[N] int actor_cell, block_cell;  // positions in the column-major effects
  for (i in 1:N) {
    actor_cell[i] = actor[i] + 7 * (treatment[i] - 1);
    block_cell[i] = block[i] + 6 * (treatment[i] - 1);
  }
}
parameters {
  vector[4] baseline;
  matrix[4, 7] z_actor;
  matrix[4, 6] z_block;
  vector<lower=0>[4] sd_actor, sd_block;
  cholesky_factor_corr[4] L_actor, L_block;
}
model {
  vector[28] by_actor = to_vector(effects(sd_actor, L_actor, z_actor) + rep_matrix(baseline', 7));
  vector[24] by_block = to_vector(effects(sd_block, L_block, z_block));
  left ~ bernoulli_logit(by_actor[actor_cell] + by_block[block_cell]);
  to_vector(z_actor) ~ std_normal();
  to_vector(z_block) ~ std_normal();
  baseline ~ std_normal();
  sd_actor ~ exponential(1);
  sd_block ~ exponential(1);
  L_actor ~ lkj_corr_cholesky(2);
  L_block ~ lkj_corr_cholesky(2);
}
generated quantities {
  matrix[7, 4] actor_effect = effects(sd_actor, L_actor, z_actor);
  matrix[6, 4] block_effect = effects(sd_block, L_block, z_block);
  matrix[4, 4] Corr_actor = multiply_lower_tri_self_transpose(L_actor);
  matrix[4, 4] Corr_block = multiply_lower_tri_self_transpose(L_block);
}
