/*
 * A mixture of normals with ordered means.
 *
 *   the component of a row ~ categorical(the weights of its group), summed out
 *   y ~ normal(mu[component], sigma[component])
 *   the weights of group g = softmax(log(p) + sd_groups / sqrt(2) * group_effects[g])
 *
 * With two components, a group's logit(weight) is normal(logit(p), sd_groups).
 * examples/normal.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/normal_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
}
data {
  int<lower=1> K; // components
  int<lower=0> G; // groups; 0 for none

  // A row's source is its group (1 if G is 0), or max(G, 1) + k for a control of component k.
  int<lower=0> N;
  vector[N] y;
  vector<lower=0>[N] count; // how many times each was observed
  array[N] int<lower=1, upper=max(G, 1) + K> source;
  // Rounded and censored rows, known only to lie in an interval. One end may be infinite.
  int<lower=0> M;
  vector[M] low, high;
  vector<lower=0>[M] interval_count;
  array[M] int<lower=1, upper=max(G, 1) + K> interval_source;

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_scale;
  int<lower=0, upper=1> conditional; // mu[2] is uniform given mu[1], not jointly with it
  int<lower=1, upper=K> L; // distinct values of sigma: the first K - L + 1 components share one
  vector<lower=0>[L] sigma_lower, sigma_upper;
  array[L] int<lower=0, upper=6> sigma_kind; // see positive_prior_lpdf
  vector[L] sigma_location, sigma_scale, sigma_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p
  vector<lower=0>[min(G, 1)] sd_groups_lower, sd_groups_upper;
  array[min(G, 1)] int<lower=0, upper=6> sd_groups_kind;
  vector[min(G, 1)] sd_groups_location, sd_groups_scale, sd_groups_shape;

  #include include/tuning_data.stan
}
transformed data {
  matrix[K - 1, K] directions = contrast_directions(K, basis);
  int S = size(free_places(mu_upper - mu_lower, sigma_upper - sigma_lower, p_lower,
                           sd_groups_upper - sd_groups_lower));
  array[S] int free = free_places(mu_upper - mu_lower, sigma_upper - sigma_lower, p_lower,
                                  sd_groups_upper - sd_groups_lower);
}
parameters {
  vector[S] z;
  matrix[G, K - 1] z_groups;
}
transformed parameters {
  ordered[K] mu;
  vector<lower=0>[K] sigma;
  simplex[K] p; // the weights, or those of the median group
  vector<lower=0>[min(G, 1)] sd_groups;
  matrix[G, K] group_effects; // each row sums to 0
  {
    #include include/coordinates.stan
    mu = increasing_jacobian(raw, mu_lower, mu_upper, placement);
    for (l in 1 : L) {
      sigma[K - L + l] = between_jacobian(raw[2 * K - L + l], sigma_lower[l], sigma_upper[l]);
    }
    for (k in 1 : K - L) {
      sigma[k] = sigma[K - L + 1];
    }
  }
}
model {
  mu ~ normal(mu_location, mu_scale);
  if (conditional) {
    mu[2] ~ uniform(fmax(mu_lower[2], mu[1]), mu_upper[2]);
  }
  tail(sigma, L) ~ positive_prior(sigma_kind, sigma_location, sigma_scale, sigma_shape);
  p ~ dirichlet(p_concentration);
  if (G > 0) {
    sd_groups ~ positive_prior(sd_groups_kind, sd_groups_location, sd_groups_scale,
                               sd_groups_shape);
    to_vector(group_effects) ~ std_normal();
  }

  #include include/weights.stan
  if (N > 0) {
    y ~ normal_mixture(count, weights[source], mu, sigma);
  }
  if (M > 0) {
    target += normal_mixture_log_mass(low, high, interval_count, weights[interval_source], mu,
                                      sigma);
  }
}
