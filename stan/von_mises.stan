/*
 * A mixture of von Mises distributions. One with kappa fixed at 0 is uniform. The components have
 * no order, so chains may number them differently: relabel the draws afterwards.
 *
 *   the component of a row ~ categorical(the row's weights), summed out
 *   y ~ von_mises(the row's mean, the row's kappa) of that component
 *   a swap component has one of the row's non-targets for its mean, summed out
 *
 *   a row's weights = softmax(log(p) + its effects)
 *   a row's means = mu + its effects
 *   log(a row's kappas) = log(kappa) + its effects
 *
 * Effects are linear in fixed coefficients beta and random ones u ~ normal(0, tau). They are 0 in
 * the typical row, and in every row of a model without covariates or groups.
 * examples/von_mises.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/von_mises_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
  #include include/polar.stanfunctions
}
data {
  int<lower=1> K; // components

  int<lower=1> N;
  vector[N] y; // radians
  vector<lower=0>[N] count; // how many times each was observed
  // Which distinct row of each parameter it has. A control of component k has max(p_rows, 1) + k.
  array[N] int<lower=1> mu_row, kappa_row, p_row;
  // A quadrature rule over the interval that y was rounded from; the one point 0 if it is exact.
  int<lower=1> Q;
  vector[Q] rule_offset, rule_weight;
  #include include/swap_data.stan

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_concentration; // 0 for uniform
  int<lower=0, upper=1> opposite; // whether mu[2] lies half a turn from mu[1], whatever its bounds
  int<lower=1, upper=K> L; // distinct values of kappa
  array[K] int<lower=1, upper=L> kappa_place; // which of them each component has
  vector<lower=0>[L] kappa_lower, kappa_upper;
  array[L] int<lower=0, upper=6> kappa_kind; // see positive_prior_lpdf
  vector[L] kappa_location, kappa_scale, kappa_shape;
  // A single component's kappa may instead be one of V values, which are summed out.
  int<lower=0> V;
  vector<lower=0>[V] grid, grid_prior;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> mu_rows, kappa_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  int circular = 1;
  vector[L] other_lower = kappa_lower;
  vector[L] other_upper = kappa_upper;
  int effect_count = K * (mu_rows + kappa_rows);
  #include include/sizes.stan
  matrix[N, 2] halves = half_angles(y);
  #include include/swap_pairs.stan
  array[pairs] int pair_kappa = kappa_row[pair_row];
  vector[V] grid_log_peak;
  for (v in 1 : V) {
    grid_log_peak[v] = von_mises_log_peak(grid[v]);
  }
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  vector[K] mu; // in any turn
  vector<lower=0>[K] kappa;
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    #include include/coordinates.stan
    kappa = other[kappa_place];
    if (opposite) {
      mu[2] = mu[1] + pi();
    }
  }
}
model {
  if (max(mu_concentration) > 0) {
    mu ~ von_mises(mu_location, mu_concentration);
  }
  tail(kappa, L) ~ positive_prior(kappa_kind, kappa_location, kappa_scale, kappa_shape);
  p ~ dirichlet(p_concentration);

  #include include/regression.stan
  matrix[max(mu_rows, 1), K] means;
  matrix[max(kappa_rows, 1), K] kappas;
  for (k in 1 : K) {
    means[1, k] = mu[k];
    kappas[1, k] = kappa[k];
    for (r in 1 : mu_rows) {
      means[r, k] = mu[k] + effects[(k - 1) * mu_rows + r];
    }
    for (r in 1 : kappa_rows) {
      kappas[r, k] = kappa[k] * exp(effects[K * mu_rows + (k - 1) * kappa_rows + r]);
    }
  }

  vector[swap ? N : 0] swapped = rep_vector(0, swap ? N : 0); // the swap component's density
  if (swap) {
    vector[rows(kappas)] steepness = rep_vector(0, rows(kappas));
    vector[rows(kappas)] height = rep_vector(0, rows(kappas));
    for (r in 1 : rows(kappas)) {
      steepness[r : r] = rep_vector(-2 * kappas[r, swap], 1);
      height[r : r] = rep_vector(exp(von_mises_log_peak(kappas[r, swap])), 1);
    }
    vector[pairs] each = exp(steepness[pair_kappa] .* pair_sine);
    swapped = height[kappa_row]
              .* csr_matrix_times_vector(N, pairs, pair_share, pair_place, pair_start, each);
    // In a row without non-targets, the other components share the weight of swaps.
    target += -dot_product(count, log(1 - lacks_non_targets .* weights[p_row, swap]));
  }

  if (V > 0) {
    target += log_sum_exp(log(grid_prior) + von_mises_by_kappa(y, rule_offset, rule_weight, count,
                                                               mu[1], grid, grid_log_peak));
  } else {
    y ~ von_mises_mixture(halves, count, weights[p_row], means, mu_row, kappas, kappa_row,
                          rule_offset, rule_weight, swap, swapped);
  }
}
generated quantities {
  vector[min(V, 1)] kappa_on_grid;
  if (V > 0) {
    vector[V] by_kappa = von_mises_by_kappa(y, rule_offset, rule_weight, count, mu[1], grid,
                                            grid_log_peak);
    kappa_on_grid[1] = grid[categorical_rng(softmax(log(grid_prior) + by_kappa))];
  }
}
