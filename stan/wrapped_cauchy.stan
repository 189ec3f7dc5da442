/*
 * A mixture of wrapped Cauchy distributions. One with rho fixed at 0 is uniform. The components
 * have no order, so chains may number them differently: relabel the draws afterwards.
 *
 *   the component of a row ~ categorical(the weights of its group), summed out
 *   y ~ wrapped_cauchy(mu[component], rho[component])
 *   the weights of group g = softmax(log(p) + sd_groups / sqrt(2) * group_effects[g])
 *
 * With two components, a group's logit(weight) is normal(logit(p), sd_groups).
 * examples/wrapped_cauchy.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/wrapped_cauchy_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
}
data {
  int<lower=1> K; // components
  int<lower=0> G; // groups; 0 for none

  // A row's source is its group (1 if G is 0), or max(G, 1) + k for a control of component k.
  int<lower=1> N;
  vector[N] y; // radians
  vector<lower=0>[N] count; // how many times each was observed
  array[N] int<lower=1, upper=max(G, 1) + K> source;
  real<lower=0, upper=2 * pi()> step; // that y was rounded to; 0 if exact

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_concentration; // 0 for uniform
  int<lower=1, upper=K> L; // distinct values of rho: the first K - L + 1 components share one
  vector<lower=0>[L] rho_lower, rho_upper;
  array[L] int<lower=0, upper=6> rho_kind; // see positive_prior_lpdf
  vector[L] rho_location, rho_scale, rho_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p
  vector<lower=0>[min(G, 1)] sd_groups_lower, sd_groups_upper;
  array[min(G, 1)] int<lower=0, upper=6> sd_groups_kind;
  vector[min(G, 1)] sd_groups_location, sd_groups_scale, sd_groups_shape;

  #include include/tuning_data.stan
}
transformed data {
  matrix[K - 1, K] directions = contrast_directions(K, basis);
  int S = size(free_places(mu_upper - mu_lower, rho_upper - rho_lower, p_lower,
                           sd_groups_upper - sd_groups_lower));
  array[S] int free = free_places(mu_upper - mu_lower, rho_upper - rho_lower, p_lower,
                                  sd_groups_upper - sd_groups_lower);
}
parameters {
  vector[S] z;
  matrix[G, K - 1] z_groups;
}
transformed parameters {
  vector[K] mu; // in any turn
  vector<lower=0, upper=1>[K] rho;
  simplex[K] p; // the weights, or those of the median group
  vector<lower=0>[min(G, 1)] sd_groups;
  matrix[G, K] group_effects; // each row sums to 0
  {
    #include include/coordinates.stan
    for (k in 1 : K) {
      mu[k] = angle_jacobian(raw[k], mu_lower[k], mu_upper[k]);
    }
    for (l in 1 : L) {
      rho[K - L + l] = between_jacobian(raw[2 * K - L + l], rho_lower[l], rho_upper[l]);
    }
    for (k in 1 : K - L) {
      rho[k] = rho[K - L + 1];
    }
  }
}
model {
  if (max(mu_concentration) > 0) {
    mu ~ von_mises(mu_location, mu_concentration);
  }
  tail(rho, L) ~ positive_prior(rho_kind, rho_location, rho_scale, rho_shape);
  p ~ dirichlet(p_concentration);
  if (G > 0) {
    sd_groups ~ positive_prior(sd_groups_kind, sd_groups_location, sd_groups_scale,
                               sd_groups_shape);
    to_vector(group_effects) ~ std_normal();
  }

  #include include/weights.stan
  if (step == 0) {
    y ~ wrapped_cauchy_mixture(count, weights[source], mu, rho);
  } else {
    y ~ rounded_wrapped_cauchy_mixture(step, count, weights[source], mu, rho);
  }
}
