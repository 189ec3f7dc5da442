/*
 * A mixture of Student's t distributions with ordered means.
 *
 *   the component of a row ~ categorical(the row's weights), summed out
 *   y ~ student_t(the row's nu, the row's mean, the row's sigma) of that component
 *
 *   a row's weights = softmax(log(p) + its effects)
 *   a row's means = mu + its effects
 *   log(a row's sigmas) = log(sigma) + its effects
 *   log(a row's nus) = log(nu) + its effects
 *
 * Effects are linear in fixed coefficients beta and random ones u ~ normal(0, tau). They are 0 in
 * the typical row, and in every row of a model without covariates or groups.
 * examples/student_t.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
  #include include/polar.stanfunctions

  /** student_t_lpdf(0 | nu, 0, 1) */
  real t_log_peak(real nu) {
    return -lbeta(nu / 2, 0.5) - log(nu) / 2;
  }

  /**
   * student_t_lcdf(t | nu, 0, 1). Stan's own has no gradient at t = 0, and is log(0) in the tail
   * if nu is large.
   *
   * @param log_peak The log density at 0
   */
  real t_log_below(real t, real nu, real log_peak) {
    real t2 = square(t);
    real log_height = log_peak - (nu + 1) / 2 * log1p(t2 / nu);
    real piece = 1;
    real series = 1;
    real log_below;
    int j = 0;
    if (t2 * (nu + 8) < 9 * nu) {
      // The mass between 0 and t is t * height * 2F1((nu + 1) / 2, 1; 3 / 2; t^2 / (nu + t^2)).
      real x = t2 / (nu + t2);
      while (piece > 1e-14) {
        j += 2;
        piece *= x * (nu + (j - 1)) / (j + 1);
        series += piece;
      }
      log_below = log(0.5 + t * exp(log_height) * series);
    } else {
      // The tail is height * (1 / |t| + |t| / nu) * 2F1(1 / 2, 1; nu / 2 + 1; -nu / t^2), of which
      // this sums Gauss's continued fraction.
      real x = nu / t2;
      real ratio = 1;
      while (abs(piece) > 1e-14) {
        j += 1;
        ratio = inv(1 + ratio * x * j * (nu + (j - 1)) / ((nu + (2 * j - 2)) * (nu + 2 * j)));
        piece *= ratio - 1;
        series += piece;
      }
      log_below = log_height + log(series * (1 + x) * abs(t) / nu);
      if (t > 0) {
        log_below = log1m_exp(log_below);
      }
    }
    return log_below;
  }

  /** The log probability that a standard t lies within `reach` of `middle`. */
  real t_log_within(real middle, real reach, real nu, real log_peak) {
    real base = nu + square(middle);
    real log_within;
    if (square(reach) * (nu + 7) < 0.5 * base && reach * (nu + 1) * abs(middle) < 1.5 * base) {
      // The density changes little here, so a Gauss-Legendre rule is as exact, and much faster.
      vector[3] node = [0.238619186083197, 0.661209386466264, 0.932469514203152]';
      vector[3] weight = [0.467913934572691, 0.360761573048139, 0.17132449237917]';
      real power = -(nu + 1) / 2;
      real cross = 2 * middle * reach / base;
      real curve = square(reach) / base;
      real area = 0;
      for (q in 1 : 3) {
        real even = square(node[q]) * curve;
        real odd = node[q] * cross;
        area += weight[q] * (exp(power * log1p(even + odd)) + exp(power * log1p(even - odd)));
      }
      log_within = log_peak + power * log1p(square(middle) / nu) + log(reach * area);
    } else {
      // Only the lower tail keeps its precision, so an interval above 0 is reflected.
      real below = middle > 0 ? -middle : middle;
      log_within = log_diff_exp(t_log_below(below + reach, nu, log_peak),
                                t_log_below(below - reach, nu, log_peak));
    }
    return log_within;
  }

  /**
   * Log density of rows that each come from one of K t distributions: the sum of
   * count[n] * log(sum of weights[n, k] * student_t(y[n] | nu, mu, sigma)),
   * where those three are component k's in row n.
   *
   * @param y N values
   * @param count N numbers of times that they were observed, which need not be whole
   * @param weights N x K weights, each row summing to 1
   * @param mu Distinct rows of K means; just one, if they don't depend on covariates
   * @param mu_row Which of them each value has
   * @param sigma, sigma_row The same for the scales
   * @param nu, nu_row The same for the degrees of freedom
   */
  real student_t_mixture_lpdf(data vector y, data vector count, matrix weights, matrix mu,
                              data array[] int mu_row, matrix sigma, data array[] int sigma_row,
                              matrix nu, data array[] int nu_row) {
    int N = rows(y);
    int K = cols(mu);
    int R = rows(nu);
    matrix[R, K] log_peak;
    for (k in 1 : K) {
      for (r in 1 : R) {
        log_peak[r, k] = t_log_peak(nu[r, k]);
      }
    }
    // Copies in the fast layout: see mixture.stanfunctions.
    matrix[rows(mu), K] centre = rep_matrix(0, rows(mu), K);
    matrix[rows(sigma), K] sharpness = rep_matrix(0, rows(sigma), K);
    matrix[R, K] freedom = rep_matrix(0, R, K);
    matrix[R, K] top = rep_matrix(0, R, K);
    centre += mu;
    sharpness += inv(sigma);
    freedom += nu;
    top += log_peak;

    matrix[N, K] slope = sharpness[sigma_row];
    matrix[N, K] row_nu = freedom[nu_row];
    matrix[N, K] fall = log1p(square((rep_matrix(y, K) - centre[mu_row]) .* slope) ./ row_nu);
    vector[N] density = (weights .* slope .* exp(top[nu_row] - 0.5 * (row_nu + 1) .* fall))
                        * ones_vector(K);
    real total;
    if (!any_tiny(density)) {
      total = dot_product(count, log(density));
    } else {
      matrix[N, K] log_density;
      for (k in 1 : K) {
        for (n in 1 : N) {
          log_density[n, k] = student_t_lpdf(y[n] | nu[nu_row[n], k], mu[mu_row[n], k],
                                             sigma[sigma_row[n], k]);
        }
      }
      total = mixture_from_logs(count, weights, log_density);
    }
    return total;
  }

  /**
   * Log probability of rows known only to lie in intervals, as rounded and censored ones are.
   *
   * @param low, high N bounds, of which one in each pair may be infinite
   * @param count, weights, mu, mu_row, sigma, sigma_row, nu, nu_row As for the _lpdf
   */
  real student_t_mixture_log_mass(data vector low, data vector high, data vector count,
                                  matrix weights, matrix mu, data array[] int mu_row,
                                  matrix sigma, data array[] int sigma_row, matrix nu,
                                  data array[] int nu_row) {
    matrix[rows(low), cols(mu)] log_mass;
    for (k in 1 : cols(mu)) {
      vector[rows(nu)] log_peaks;
      for (r in 1 : rows(nu)) {
        log_peaks[r] = t_log_peak(nu[r, k]);
      }
      for (n in 1 : rows(low)) {
        real m = mu[mu_row[n], k];
        real s = sigma[sigma_row[n], k];
        int r = nu_row[n];
        if (is_inf(low[n]) || is_inf(high[n])) {
          real t = (is_inf(low[n]) ? high[n] - m : m - low[n]) / s;
          log_mass[n, k] = t_log_below(t, nu[r, k], log_peaks[r]);
        } else {
          log_mass[n, k] = t_log_within(((low[n] + high[n]) / 2 - m) / s,
                                        (high[n] - low[n]) / 2 / s, nu[r, k], log_peaks[r]);
        }
      }
    }
    return mixture_from_logs(count, weights, log_mass);
  }
}
data {
  int<lower=1> K; // components

  int<lower=0> N;
  vector[N] y;
  vector<lower=0>[N] count; // how many times each was observed
  // Which distinct row of each parameter it has. A control of component k has max(p_rows, 1) + k.
  array[N] int<lower=1> mu_row, sigma_row, nu_row, p_row;
  // Rounded and censored rows, known only to lie in an interval. One end may be infinite.
  int<lower=0> M;
  vector[M] low, high;
  vector<lower=0>[M] interval_count;
  array[M] int<lower=1> interval_mu_row, interval_sigma_row, interval_nu_row, interval_p_row;

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_scale;
  int<lower=0, upper=1> conditional; // mu[2] is uniform given mu[1], not jointly with it
  int<lower=1, upper=K> L; // distinct values of sigma: the first K - L + 1 components share one
  vector<lower=0>[L] sigma_lower, sigma_upper;
  array[L] int<lower=0, upper=6> sigma_kind; // see positive_prior_lpdf
  vector[L] sigma_location, sigma_scale, sigma_shape;
  vector<lower=0>[K] nu_lower, nu_upper;
  array[K] int<lower=0, upper=6> nu_kind;
  vector[K] nu_location, nu_scale, nu_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> mu_rows, sigma_rows, nu_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  int circular = 0;
  vector[L + K] other_lower = append_row(sigma_lower, nu_lower);
  vector[L + K] other_upper = append_row(sigma_upper, nu_upper);
  array[K] int sigma_place = append_array(rep_array(1, K - L), linspaced_int_array(L, 1, L));
  int before_nu = K * (mu_rows + sigma_rows);
  int effect_count = before_nu + K * nu_rows;
  #include include/sizes.stan
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  ordered[K] mu;
  vector<lower=0>[K] sigma;
  vector<lower=0>[K] nu;
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    #include include/coordinates.stan
    sigma = other[sigma_place];
    nu = tail(other, K);
  }
}
model {
  mu ~ normal(mu_location, mu_scale);
  if (conditional) {
    mu[2] ~ uniform(fmax(mu_lower[2], mu[1]), mu_upper[2]);
  }
  tail(sigma, L) ~ positive_prior(sigma_kind, sigma_location, sigma_scale, sigma_shape);
  nu ~ positive_prior(nu_kind, nu_location, nu_scale, nu_shape);
  p ~ dirichlet(p_concentration);

  #include include/regression.stan
  matrix[max(mu_rows, 1), K] means;
  matrix[max(sigma_rows, 1), K] sigmas;
  matrix[max(nu_rows, 1), K] nus;
  for (k in 1 : K) {
    means[1, k] = mu[k];
    sigmas[1, k] = sigma[k];
    nus[1, k] = nu[k];
    for (r in 1 : mu_rows) {
      means[r, k] = mu[k] + effects[(k - 1) * mu_rows + r];
    }
    for (r in 1 : sigma_rows) {
      sigmas[r, k] = sigma[k] * exp(effects[K * mu_rows + (k - 1) * sigma_rows + r]);
    }
    for (r in 1 : nu_rows) {
      nus[r, k] = nu[k] * exp(effects[before_nu + (k - 1) * nu_rows + r]);
    }
  }

  if (N > 0) {
    y ~ student_t_mixture(count, weights[p_row], means, mu_row, sigmas, sigma_row, nus,
                          nu_row);
  }
  if (M > 0) {
    target += student_t_mixture_log_mass(low, high, interval_count, weights[interval_p_row],
                                         means, interval_mu_row, sigmas, interval_sigma_row,
                                         nus, interval_nu_row);
  }
}
