/*
 * A mixture of wrapped Cauchy distributions. One with rho fixed at 0 is uniform. The components
 * have no order, so chains may number them differently: relabel the draws afterwards.
 *
 *   the component of a row ~ categorical(the row's weights), summed out
 *   y ~ wrapped_cauchy(the row's mean, the row's rho) of that component
 *   a swap component has one of the row's non-targets for its mean, summed out
 *
 *   a row's weights = softmax(log(p) + its effects)
 *   a row's means = mu + its effects
 *   logit(a row's rhos) = logit(rho) + its effects
 *
 * Effects are linear in fixed coefficients beta and random ones u ~ normal(0, tau). They are 0 in
 * the typical row, and in every row of a model without covariates or groups.
 * examples/wrapped_cauchy.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/wrapped_cauchy_mixture.stanfunctions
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
  array[N] int<lower=1> mu_row, rho_row, p_row;
  real<lower=0, upper=2 * pi()> step; // that y was rounded to; 0 if exact
  #include include/swap_data.stan

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_concentration; // 0 for uniform
  int<lower=0, upper=1> opposite; // whether mu[2] lies half a turn from mu[1], whatever its bounds
  int<lower=1, upper=K> L; // distinct values of rho
  array[K] int<lower=1, upper=L> rho_place; // which of them each component has
  vector<lower=0>[L] rho_lower, rho_upper;
  array[L] int<lower=0, upper=6> rho_kind; // see positive_prior_lpdf
  vector[L] rho_location, rho_scale, rho_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> mu_rows, rho_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  int circular = 1;
  vector[L] other_lower = rho_lower;
  vector[L] other_upper = rho_upper;
  int effect_count = K * (mu_rows + rho_rows);
  #include include/sizes.stan
  matrix[N, 2] halves = half_angles(y);
  // Rounded values have a closed form, so a pair needs only its middle.
  int Q = 1;
  vector[Q] rule_offset = [0]';
  vector[Q] rule_weight = [1]';
  #include include/swap_pairs.stan
  array[pairs] int pair_rho = rho_row[pair_row];
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  vector[K] mu; // in any turn
  vector<lower=0, upper=1>[K] rho;
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    #include include/coordinates.stan
    rho = other[rho_place];
    if (opposite) {
      mu[2] = mu[1] + pi();
    }
  }
}
model {
  if (max(mu_concentration) > 0) {
    mu ~ von_mises(mu_location, mu_concentration);
  }
  tail(rho, L) ~ positive_prior(rho_kind, rho_location, rho_scale, rho_shape);
  p ~ dirichlet(p_concentration);

  #include include/regression.stan
  matrix[max(mu_rows, 1), K] means;
  matrix[max(rho_rows, 1), K] rhos;
  for (k in 1 : K) {
    means[1, k] = mu[k];
    rhos[1, k] = rho[k];
    for (r in 1 : mu_rows) {
      means[r, k] = mu[k] + effects[(k - 1) * mu_rows + r];
    }
    for (r in 1 : rho_rows) {
      real moved = rho[k] * exp(effects[K * mu_rows + (k - 1) * rho_rows + r]);
      rhos[r, k] = moved / (1 - rho[k] + moved);
    }
  }

  vector[swap ? N : 0] swapped = rep_vector(0, swap ? N : 0); // the swap component's density
  if (swap) {
    vector[pairs] each;
    for (j in 1 : pairs) {
      each[j] = wrapped_cauchy_mean_density(pair_sine[j], step, rhos[pair_rho[j], swap]);
    }
    swapped += csr_matrix_times_vector(N, pairs, pair_share, pair_place, pair_start, each);
    // In a row without non-targets, the other components share the weight of swaps.
    target += -dot_product(count, log(1 - lacks_non_targets .* weights[p_row, swap]));
  }

  if (step == 0) {
    y ~ wrapped_cauchy_mixture(halves, count, weights[p_row], means, mu_row, rhos, rho_row,
                               swap, swapped);
  } else {
    y ~ rounded_wrapped_cauchy_mixture(step, count, weights[p_row], means, mu_row, rhos, rho_row,
                                       swap, swapped);
  }
}
