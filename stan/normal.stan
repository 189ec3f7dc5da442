/*
 * A mixture of normals with ordered means.
 *
 *   the component of a row ~ categorical(the row's weights), summed out
 *   y ~ normal(the row's mean, the row's sigma) of that component
 *
 *   a row's weights = softmax(log(p) + its effects)
 *   a row's means = mu + its effects
 *   log(a row's sigmas) = log(sigma) + its effects
 *
 * Effects are linear in fixed coefficients beta and random ones u ~ normal(0, tau). They are 0 in
 * the typical row, and in every row of a model without covariates or groups.
 * examples/normal.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/normal_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
  #include include/polar.stanfunctions
}
data {
  int<lower=1> K; // components

  int<lower=0> N;
  vector[N] y;
  vector<lower=0>[N] count; // how many times each was observed
  // Which distinct row of each parameter it has. A control of component k has max(p_rows, 1) + k.
  array[N] int<lower=1> mu_row, sigma_row, p_row;
  // Rounded and censored rows, known only to lie in an interval. One end may be infinite.
  int<lower=0> M;
  vector[M] low, high;
  vector<lower=0>[M] interval_count;
  array[M] int<lower=1> interval_mu_row, interval_sigma_row, interval_p_row;

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_scale;
  int<lower=0, upper=1> conditional; // mu[2] is uniform given mu[1], not jointly with it
  int<lower=1, upper=K> L; // distinct values of sigma: the first K - L + 1 components share one
  vector<lower=0>[L] sigma_lower, sigma_upper;
  array[L] int<lower=0, upper=6> sigma_kind; // see positive_prior_lpdf
  vector[L] sigma_location, sigma_scale, sigma_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> mu_rows, sigma_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  int circular = 0;
  vector[L] other_lower = sigma_lower;
  vector[L] other_upper = sigma_upper;
  array[K] int sigma_place = append_array(rep_array(1, K - L), linspaced_int_array(L, 1, L));
  int effect_count = K * (mu_rows + sigma_rows);
  #include include/sizes.stan
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  ordered[K] mu;
  vector<lower=0>[K] sigma;
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    #include include/coordinates.stan
    sigma = other[sigma_place];
  }
}
model {
  mu ~ normal(mu_location, mu_scale);
  if (conditional) {
    mu[2] ~ uniform(fmax(mu_lower[2], mu[1]), mu_upper[2]);
  }
  tail(sigma, L) ~ positive_prior(sigma_kind, sigma_location, sigma_scale, sigma_shape);
  p ~ dirichlet(p_concentration);

  #include include/regression.stan
  matrix[max(mu_rows, 1), K] means;
  matrix[max(sigma_rows, 1), K] sigmas;
  for (k in 1 : K) {
    means[1, k] = mu[k];
    sigmas[1, k] = sigma[k];
    for (r in 1 : mu_rows) {
      means[r, k] = mu[k] + effects[(k - 1) * mu_rows + r];
    }
    for (r in 1 : sigma_rows) {
      sigmas[r, k] = sigma[k] * exp(effects[K * mu_rows + (k - 1) * sigma_rows + r]);
    }
  }

  if (N > 0) {
    y ~ normal_mixture(count, weights[p_row], means, mu_row, sigmas, sigma_row);
  }
  if (M > 0) {
    target += normal_mixture_log_mass(low, high, interval_count, weights[interval_p_row], means,
                                      interval_mu_row, sigmas, interval_sigma_row);
  }
}
