/*
 * A mixture of von Mises distributions.
 *
 *   component of row i ~ categorical(weights of its group), summed out
 *   y[i] has density exp(kappa cos(y - mu)) / (2 pi I0(kappa)), for its component's mu and kappa
 *   weights of group g = softmax(log p + b[g]),  b[g, k] ~ normal(0, sd_groups / sqrt(2))
 *
 * A uniform component is one with kappa fixed at 0. A rounded row contributes the mean density
 * over its interval. Components have no order here: the draws are relabelled afterwards.
 */
functions {
  #include include/priors.stanfunctions
  #include include/mixture.stanfunctions
  #include include/circle.stanfunctions

  /**
   * Log of the von Mises density at its mean, finite where I0(kappa) overflows.
   * The density at y is this peak times exp(-2 kappa sin((y - mu) / 2)^2).
   */
  real von_mises_log_peak(real kappa) {
    return kappa - log_modified_bessel_first_kind(0, kappa) - log(2 * pi());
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
  // The von Mises has no closed cdf, so a rounded node is averaged by a Gauss-Legendre rule.
  int<lower=1> Q;
  vector[Q] rule_offset;
  row_vector[Q] rule_weight;

  // Priors: see include/priors.stanfunctions and mixture_lp.
  array[K] row_vector[5] mu_prior;
  array[K] row_vector[9] spread_prior;
  array[2] row_vector[K] p_prior;
  row_vector[9] sd_groups_prior;
  // One component's kappa may take only V values, which are summed out.
  int<lower=0> V;
  vector[V] grid;
  vector[V] grid_log_prior;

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
  vector[Q * N] points = to_vector(rep_matrix(y', Q) + rep_matrix(rule_offset, N));
  matrix[Q * N, 2] design = half_angles(points);
  matrix[Q * N, K] point_factor;
  for (k in 1 : K) {
    point_factor[ : , k] = to_vector(rep_matrix(log_factor[ : , k]', Q));
  }
  vector[V] grid_constant;
  for (v in 1 : V) {
    grid_constant[v] = grid_log_prior[v] + sum(count) * von_mises_log_peak(grid[v]);
  }
}
parameters {
  vector[S] z;
  matrix[G, K - 1] z_effects;
}
model {
  vector[3 * K] raw = origin + scale * z;
  if (V > 0) {
    real mu = angle_lp(raw[1], mu_prior[1]);
    matrix[Q, N] distance = to_matrix(2 * square(sin((points - mu) / 2)), Q, N);
    vector[V] by_kappa;
    if (Q == 1) {
      by_kappa = -grid * dot_product(distance[1], count);
    } else {
      for (v in 1 : V) {
        by_kappa[v] = 0;
        for (n in 1 : N) {
          by_kappa[v] += count[n] * log_sum_exp(log(rule_weight') - grid[v] * distance[ : , n]);
        }
      }
    }
    target += log_sum_exp(grid_constant + by_kappa);
  } else {
    row_vector[K] peak;
    matrix[2, K] coefficients;
    for (k in 1 : K) {
      real mu = angle_lp(raw[k], mu_prior[k]);
      real kappa = positive_lp(raw[K + k], spread_prior[k]);
      real root = sqrt(2 * kappa);
      peak[k] = exp(von_mises_log_peak(kappa));
      coefficients[1, k] = root * cos(mu / 2);
      coefficients[2, k] = -root * sin(mu / 2);
    }

    // Adding to zeros, not copying, lets stanc --O1 give the N x K matrices its fast layout.
    matrix[2, K] fast = rep_matrix(0, 2, K);
    fast += coefficients;
    matrix[N, K] shape = rep_matrix(0, N, K);
    if (Q == 1) {
      shape = exp(log_factor - square(design * fast));
    } else {
      matrix[Q * N, K] at_points = exp(point_factor - square(design * coefficients));
      matrix[N, K] averaged = to_matrix(rule_weight * to_matrix(at_points, Q, N * K), N, K);
      shape += averaged;
    }
    vector[G * (K - 1)] shift = effect_shear * z;
    mixture_lp(shape, peak, count, group, controls, raw, shift, z_effects, effects, basis,
               p_prior, sd_groups_prior);
  }
}
