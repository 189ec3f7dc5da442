/*
 * A mixture of skew-normals with ordered means, each given by its mean, sd and skewness.
 *
 *   the component of a row ~ categorical(the row's weights), summed out
 *   y ~ the skew-normal with the row's mean, sigma and skew of that component
 *
 *   a row's weights = softmax(log(p) + its effects)
 *   a row's means = mu + its effects
 *   log(a row's sigmas) = log(sigma) + its effects
 *   atanh(a row's skews / most_skew) = atanh(skew / most_skew) + its effects
 *
 * Stan's skew_normal takes a location, a scale and a slant alpha. Near symmetry, the data can't
 * tell a change of location from one of slant, so the posterior of those is a curved ridge.
 *
 * Effects are linear in fixed coefficients beta and random ones u ~ normal(0, tau). They are 0 in
 * the typical row, and in every row of a model without covariates or groups.
 * examples/skew_normal.json is a short data file for this program.
 */
functions {
  #include include/mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
  #include include/polar.stanfunctions

  /** How many sds a skew-normal's mean lies above its location. */
  real lean_of(real skew) {
    // The density has a finite slope in skew at 0, but the chain rule would make it 0 / 0.
    return cbrt((abs(skew) < 1e-12 ? skew + 2e-12 : skew) * 2 / (4 - pi()));
  }

  /** The slant of the skew-normal with that lean. Its scale is sd * sqrt(1 + lean^2). */
  real slant_of(real lean) {
    return lean * inv_sqrt(2 / pi() - (1 - 2 / pi()) * square(lean));
  }

  /** skew_normal_lpdf(x | 0, 1, alpha), which in Stan is log(0) far into the short tail. */
  real slanted_log_density(real x, real alpha) {
    real t = alpha * x;
    real log_twice_cdf;
    if (t > -30) {
      log_twice_cdf = log(erfc(-t / sqrt2()));
    } else {
      // The asymptotic series, since the gradient of std_normal_lcdf is only a fitted curve.
      real v = inv_square(t);
      log_twice_cdf = log((1 - v * (1 - 3 * v * (1 - 5 * v))) * sqrt(2 * v / pi())) - 0.5 / v;
    }
    return log_twice_cdf - (square(x) + log(2 * pi())) / 2;
  }

  /** skew_normal_lcdf(x | 0, 1, alpha), which in Stan loses every digit in the short tail. */
  real slanted_log_below(real x, real alpha) {
    // Far below 0 the density falls at about this rate, so a Gauss-Laguerre rule integrates it.
    real rate = -x * (alpha > 0 ? 1 + square(alpha) : 1);
    real log_below;
    if (x < 0 && -x * rate > 20) {
      vector[10] node = [0.137793470540493, 0.729454549503171, 1.80834290174032, 3.4014336978549,
                         5.5524961400638, 8.3301527467645, 11.8437858379001, 16.2792578313781,
                         21.9965858119808, 29.9206970122739]';
      vector[10] log_weight = [-1.03843085603751, -0.18404027168628, 0.285395882421738,
                               0.622222392218045, 0.896192328538423, 1.13871855676056,
                               1.36969553354038, 1.60791973502436, 1.88284900997593,
                               2.28081951609048]';
      vector[10] heights;
      for (q in 1 : 10) {
        heights[q] = log_weight[q] + slanted_log_density(x - node[q] / rate, alpha);
      }
      log_below = log_sum_exp(heights) - log(rate);
    } else {
      log_below = log(erfc(-x / sqrt2()) / 2 - 2 * owens_t(x, alpha));
    }
    return log_below;
  }

  /**
   * Log density of rows that each come from one of K skew-normals: the sum of
   * count[n] * log(sum of weights[n, k] * skew_normal(y[n] | location, scale, slant)),
   * where those three give component k the mean, sd and skewness of row n.
   *
   * @param y N values
   * @param count N numbers of times that they were observed, which need not be whole
   * @param weights N x K weights, each row summing to 1
   * @param mu Distinct rows of K means; just one, if they don't depend on covariates
   * @param mu_row Which of them each value has
   * @param sigma, sigma_row The same for the standard deviations
   * @param skew, skew_row The same for the skewnesses, each between -0.99527 and 0.99527
   */
  real skew_normal_mixture_lpdf(data vector y, data vector count, matrix weights, matrix mu,
                                data array[] int mu_row, matrix sigma, data array[] int sigma_row,
                                matrix skew, data array[] int skew_row) {
    int N = rows(y);
    int K = cols(mu);
    int R = rows(skew);
    matrix[R, K] lean, slant;
    for (k in 1 : K) {
      for (r in 1 : R) {
        lean[r, k] = lean_of(skew[r, k]);
        slant[r, k] = slant_of(lean[r, k]);
      }
    }
    // Copies in the fast layout: see mixture.stanfunctions.
    matrix[rows(mu), K] centre = rep_matrix(0, rows(mu), K);
    matrix[rows(sigma), K] sharpness = rep_matrix(0, rows(sigma), K);
    matrix[R, K] shift = rep_matrix(0, R, K);
    matrix[R, K] tilt = rep_matrix(0, R, K);
    centre += mu;
    sharpness += inv(sigma);
    shift += lean;
    tilt += -slant;
    matrix[R, K] shrink = inv_sqrt(2 + 2 * square(shift));

    matrix[N, K] slope = sharpness[sigma_row];
    matrix[N, K] row_shrink = shrink[skew_row];
    // (y - location) / (sqrt(2) scale)
    matrix[N, K] distance = ((rep_matrix(y, K) - centre[mu_row]) .* slope + shift[skew_row])
                            .* row_shrink;
    vector[N] density = (weights .* slope .* row_shrink .* exp(-square(distance))
                         .* erfc(tilt[skew_row] .* distance))
                        * rep_vector(inv(sqrt(pi())), K);
    real total;
    if (!any_tiny(density)) {
      total = dot_product(count, log(density));
    } else {
      matrix[N, K] log_density;
      for (k in 1 : K) {
        for (n in 1 : N) {
          real s = sigma[sigma_row[n], k];
          real omega = s * sqrt(1 + square(lean[skew_row[n], k]));
          real x = (y[n] - mu[mu_row[n], k] + s * lean[skew_row[n], k]) / omega;
          log_density[n, k] = slanted_log_density(x, slant[skew_row[n], k]) - log(omega);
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
   * @param count, weights, mu, mu_row, sigma, sigma_row, skew, skew_row As for the _lpdf
   */
  real skew_normal_mixture_log_mass(data vector low, data vector high, data vector count,
                                    matrix weights, matrix mu, data array[] int mu_row,
                                    matrix sigma, data array[] int sigma_row, matrix skew,
                                    data array[] int skew_row) {
    matrix[rows(low), cols(mu)] log_mass;
    for (k in 1 : cols(mu)) {
      vector[rows(skew)] lean, slant, stretch;
      for (r in 1 : rows(skew)) {
        lean[r] = lean_of(skew[r, k]);
        slant[r] = slant_of(lean[r]);
        stretch[r] = sqrt(1 + square(lean[r]));
      }
      for (n in 1 : rows(low)) {
        int r = skew_row[n];
        real xi = mu[mu_row[n], k] - sigma[sigma_row[n], k] * lean[r];
        // Only the lower tail keeps its precision, so an interval above the location is reflected.
        int above = low[n] + high[n] > 2 * xi;
        real omega = (above ? -1 : 1) * sigma[sigma_row[n], k] * stretch[r];
        real alpha = above ? -slant[r] : slant[r];
        log_mass[n, k] = slanted_log_below(((above ? low[n] : high[n]) - xi) / omega, alpha);
        if (!is_inf(low[n]) && !is_inf(high[n])) {
          real beyond = slanted_log_below(((above ? high[n] : low[n]) - xi) / omega, alpha);
          log_mass[n, k] = log_diff_exp(log_mass[n, k], beyond);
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
  array[N] int<lower=1> mu_row, sigma_row, skew_row, p_row;
  // Rounded and censored rows, known only to lie in an interval. One end may be infinite.
  int<lower=0> M;
  vector[M] low, high;
  vector<lower=0>[M] interval_count;
  array[M] int<lower=1> interval_mu_row, interval_sigma_row, interval_skew_row, interval_p_row;

  // Priors. Each is cut to its bounds, and equal bounds fix a value.
  vector[K] mu_lower, mu_upper, mu_location;
  vector<lower=0>[K] mu_scale;
  int<lower=0, upper=1> conditional; // mu[2] is uniform given mu[1], not jointly with it
  int<lower=1, upper=K> L; // distinct values of sigma: the first K - L + 1 components share one
  vector<lower=0>[L] sigma_lower, sigma_upper;
  array[L] int<lower=0, upper=6> sigma_kind; // see positive_prior_lpdf
  vector[L] sigma_location, sigma_scale, sigma_shape;
  vector<lower=-0.99, upper=0.99>[K] skew_lower, skew_upper;
  // 0: uniform; 1: normal(location, scale); 6: beta_proportion(location, shape) over (-1, 1)
  array[K] int<lower=0, upper=6> skew_kind;
  vector[K] skew_location, skew_scale, skew_shape;
  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> mu_rows, sigma_rows, skew_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  int circular = 0;
  vector[L + K] other_lower = append_row(sigma_lower, skew_lower);
  vector[L + K] other_upper = append_row(sigma_upper, skew_upper);
  array[K] int sigma_place = append_array(rep_array(1, K - L), linspaced_int_array(L, 1, L));
  int before_skew = K * (mu_rows + sigma_rows);
  int effect_count = before_skew + K * skew_rows;
  // Nearer the half-normal's 0.9953, the short tail is a cliff on which trajectories diverge.
  real most_skew = 0.991;
  #include include/sizes.stan
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  ordered[K] mu;
  vector<lower=0>[K] sigma;
  vector<lower=-most_skew, upper=most_skew>[K] skew;
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    #include include/coordinates.stan
    sigma = other[sigma_place];
    skew = tail(other, K);
  }
}
model {
  mu ~ normal(mu_location, mu_scale);
  if (conditional) {
    mu[2] ~ uniform(fmax(mu_lower[2], mu[1]), mu_upper[2]);
  }
  tail(sigma, L) ~ positive_prior(sigma_kind, sigma_location, sigma_scale, sigma_shape);
  for (k in 1 : K) {
    if (skew_kind[k] == 1) {
      skew[k] ~ normal(skew_location[k], skew_scale[k]);
    } else if (skew_kind[k] == 6) {
      target += beta_proportion_lupdf((1 + skew[k]) / 2 | skew_location[k], skew_shape[k]);
    }
  }
  p ~ dirichlet(p_concentration);

  #include include/regression.stan
  matrix[max(mu_rows, 1), K] means;
  matrix[max(sigma_rows, 1), K] sigmas;
  matrix[max(skew_rows, 1), K] skews;
  for (k in 1 : K) {
    means[1, k] = mu[k];
    sigmas[1, k] = sigma[k];
    skews[1, k] = skew[k];
    for (r in 1 : mu_rows) {
      means[r, k] = mu[k] + effects[(k - 1) * mu_rows + r];
    }
    for (r in 1 : sigma_rows) {
      sigmas[r, k] = sigma[k] * exp(effects[K * mu_rows + (k - 1) * sigma_rows + r]);
    }
    for (r in 1 : skew_rows) {
      real effect = effects[before_skew + (k - 1) * skew_rows + r];
      skews[r, k] = most_skew * tanh(atanh(skew[k] / most_skew) + effect);
    }
  }

  if (N > 0) {
    y ~ skew_normal_mixture(count, weights[p_row], means, mu_row, sigmas, sigma_row, skews,
                            skew_row);
  }
  if (M > 0) {
    target += skew_normal_mixture_log_mass(low, high, interval_count, weights[interval_p_row],
                                           means, interval_mu_row, sigmas, interval_sigma_row,
                                           skews, interval_skew_row);
  }
}
