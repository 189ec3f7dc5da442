/*
 * A mixture of wrapped Cauchy distributions.
 *
 *   component of row i ~ categorical(weights of its group), summed out
 *   y[i] has density (1 - rho^2) / (2 pi (1 + rho^2 - 2 rho cos(y - mu))), for its component
 *   weights of group g = softmax(log p + b[g]),  b[g, k] ~ normal(0, sd_groups / sqrt(2))
 *
 * A uniform component is one with rho fixed at 0. A rounded row contributes the probability of
 * its interval. Components have no order here: the draws are relabelled afterwards.
 */
functions {
  #include include/priors.stanfunctions
  #include include/mixture.stanfunctions
  #include include/circle.stanfunctions

  /**
   * The wrapped Cauchy density at its mean. The denominator above equals
   * (1 - rho)^2 + 4 rho sin((y - mu) / 2)^2, so the density at y is this peak over 1 + t^2,
   * with t = 2 sqrt(rho) / (1 - rho) * sin((y - mu) / 2).
   */
  real wrapped_cauchy_peak(real rho) {
    return (1 + rho) / (1 - rho) / (2 * pi());
  }

  /**
   * The wrapped Cauchy's mass within h of y.
   *
   * @param t As for wrapped_cauchy_peak, at y
   * @param h Half the interval's width, below pi
   */
  real wrapped_cauchy_mass(real t, real rho, data real h) {
    real edge = 4 * rho * square(sin(h / 2) / (1 - rho));
    return atan2((1 + rho) / (1 - rho) * sin(h), cos(h) + square(t) - edge) / pi();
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
  real<lower=0> half_width; // of every node's interval; 0 for exact values

  // Priors: see include/priors.stanfunctions and mixture_lp.
  array[K] row_vector[5] mu_prior;
  array[K] row_vector[9] spread_prior;
  array[2] row_vector[K] p_prior;
  row_vector[9] sd_groups_prior;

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
  matrix[N, 2] design = half_angles(y);
  matrix[N, K] factor = exp(log_factor);
}
parameters {
  vector[S] z;
  matrix[G, K - 1] z_effects;
}
model {
  vector[3 * K] raw = origin + scale * z;
  array[K] real rho;
  row_vector[K] peak;
  matrix[2, K] coefficients;
  for (k in 1 : K) {
    real mu = angle_lp(raw[k], mu_prior[k]);
    rho[k] = positive_lp(raw[K + k], spread_prior[k]);
    real root = 2 * sqrt(rho[k]) / (1 - rho[k]);
    peak[k] = wrapped_cauchy_peak(rho[k]);
    coefficients[1, k] = root * cos(mu / 2);
    coefficients[2, k] = -root * sin(mu / 2);
  }

  // Adding to zeros, not copying, lets stanc --O1 give the N x K matrices its fast layout.
  matrix[2, K] fast = rep_matrix(0, 2, K);
  fast += coefficients;
  matrix[N, K] shape = rep_matrix(0, N, K);
  if (half_width == 0) {
    shape = factor .* inv(1 + square(design * fast));
  } else {
    matrix[N, K] masses = design * coefficients;
    for (k in 1 : K) {
      for (n in 1 : N) {
        masses[n, k] = factor[n, k] * wrapped_cauchy_mass(masses[n, k], rho[k], half_width)
                       / peak[k];
      }
    }
    shape += masses;
  }
  vector[G * (K - 1)] shift = effect_shear * z;
  mixture_lp(shape, peak, count, group, controls, raw, shift, z_effects, effects, basis,
             p_prior, sd_groups_prior);
}
