/*
 * A mixture of normals with ordered means.
 *
 *   component of row i ~ categorical(weights of its group), summed out
 *   y[i] ~ normal(mu[component], sd[component]),  mu[1] < ... < mu[K]
 *   weights of group g = softmax(log p + b[g]),  b[g, k] ~ normal(0, sd_groups / sqrt(2))
 *
 * With two components, logit(p of g) = logit(p) + normal(0, sd_groups). A rounded or censored
 * row contributes the probability of its interval.
 */
functions {
  #include include/priors.stanfunctions
  #include include/mixture.stanfunctions

  /**
   * Twice the standard normal's mass between sqrt(2) a and sqrt(2) b, times exp(log_factor).
   *
   * @param a, b Bounds with a < b and a + b >= 0, where erfc keeps its precision
   * @param factor exp(log_factor), which may overflow where the mass underflows
   */
  real upper_tail_mass(real a, real b, data real factor, data real log_factor) {
    real mass;
    if (a < 20 && log_factor < 300) {
      mass = factor * (erfc(a) - erfc(b));
    } else {
      // Stan's upper tail is log(0) beyond 8.25 sd, so reflect into the lower one.
      mass = 2 * exp(log_factor + log_diff_exp(std_normal_lcdf(-sqrt2() * a | ),
                                               std_normal_lcdf(-sqrt2() * b | )));
    }
    return mass;
  }
}
data {
  int<lower=1> K; // components
  int<lower=0> G; // groups; 0 for none

  // Nodes: each stands for `count` rows. log_factor rescales a node's densities so that far
  // outliers don't underflow, and rules out the other components for a control.
  int<lower=1> N;
  vector[N] y;
  vector<lower=0>[N] count;
  array[N] int<lower=1> group;
  matrix[N, K] log_factor;
  row_vector[K] controls;
  int<lower=0, upper=N> M; // the last M nodes are intervals; an open end is far away
  vector[M] low;
  vector[M] high;

  // Priors: see include/priors.stanfunctions and mixture_lp.
  array[K] row_vector[5] mu_prior;
  array[K] row_vector[9] spread_prior;
  array[2] row_vector[K] p_prior;
  row_vector[9] sd_groups_prior;
  int<lower=0, upper=1> conditional; // mu[2] is uniform above mu[1], not jointly with it
  // Means are placed best known first, each between its nearest placed neighbours (0 for none),
  // so that a sharp mean never depends on a vague one. Rows are (component, below, above).
  array[K, 3] int<lower=0, upper=K> placement;

  // origin + scale * z gives the unconstrained means, spreads, contrasts and sd_groups. It
  // whitens the posterior, and ties shared parameters together by repeating a row.
  int<lower=0> S;
  vector[3 * K] origin;
  matrix[3 * K, S] scale;
  matrix[G * (K - 1), S] effect_shear;
  array[4] matrix[G, K - 1] effects;
  matrix[K - 1, K] basis;
}
transformed data {
  int exact = N - M;
  matrix[N, K] factor = exp(log_factor);
  matrix[N, 2] design = append_col(y, rep_vector(1, N));
  matrix[N, K] exact_factor = append_row(block(log_factor, 1, 1, exact, K),
                                         rep_matrix(negative_infinity(), M, K));
}
parameters {
  vector[S] z;
  matrix[G, K - 1] z_effects;
}
model {
  vector[3 * K] raw = origin + scale * z;
  array[K] real mu;
  array[K] real sigma;
  row_vector[K] peak;
  matrix[2, K] coefficients;
  for (step in 1 : K) {
    int k = placement[step, 1];
    real lowest = mu_prior[k, 1];
    real highest = mu_prior[k, 2];
    if (placement[step, 2] > 0) {
      lowest = fmax(lowest, mu[placement[step, 2]]);
    }
    if (placement[step, 3] > 0) {
      highest = fmin(highest, mu[placement[step, 3]]);
    }
    mu[k] = between_lp(raw[k], lowest, highest, mu_prior[k, 3]);
    target += -0.5 * mu_prior[k, 5] * square(mu[k] - mu_prior[k, 4]);
    sigma[k] = positive_lp(raw[K + k], spread_prior[k]);
    peak[k] = inv(sigma[k]);
    coefficients[1, k] = peak[k] / sqrt2();
    coefficients[2, k] = -mu[k] * coefficients[1, k];
  }
  if (conditional) {
    target += -log(mu_prior[2, 2] - fmax(mu_prior[2, 1], mu[1]));
  }

  // Adding to zeros, not copying, lets stanc --O1 give the N x K matrices its fast layout.
  matrix[2, K] fast = rep_matrix(0, 2, K);
  fast += coefficients;
  matrix[N, K] shape = exp(exact_factor - square(design * fast));
  if (M > 0) {
    matrix[N, K] masses = rep_matrix(0, N, K);
    for (k in 1 : K) {
      // Each column is divided by its peak, and upper_tail_mass doubles.
      real rescale = sigma[k] / 2;
      for (n in exact + 1 : N) {
        real a = low[n - exact] * coefficients[1, k] + coefficients[2, k];
        real b = high[n - exact] * coefficients[1, k] + coefficients[2, k];
        if (a + b < 0) {
          real reflected = -a;
          a = -b;
          b = reflected;
        }
        masses[n, k] = rescale * upper_tail_mass(a, b, factor[n, k], log_factor[n, k]);
      }
    }
    shape += masses;
  }
  vector[G * (K - 1)] shift = effect_shear * z;
  mixture_lp(shape, peak, count, group, controls, raw, shift, z_effects, effects, basis,
             p_prior, sd_groups_prior);
}
