// A two-component mixture as it is usually written: one log_mix per observation.
// The priors are listed in model.py. Three families share the program to save two compilations.
functions {
  real wrapped_cauchy_lpdf(real y, real mu, real rho) {
    return log1m(square(rho)) - log(2 * pi() * (1 + square(rho) - 2 * rho * cos(y - mu)));
  }
}
data {
  int<lower=0, upper=1> is_normal;
  int<lower=0, upper=1> is_von_mises;  // if neither, wrapped Cauchy
  int<lower=1> n;
  vector[n] y;
  int<lower=0> groups;  // normals only
  array[is_normal * n] int<lower=1, upper=groups> group;
}
transformed data {
  real midrange = (min(y) + max(y)) / 2;
  real y_range = max(y) - min(y);
  real log_sd = log(sd(y) / 2);
  real max_spread = is_normal || is_von_mises ? positive_infinity() : 1;
}
parameters {
  ordered[2 * is_normal] line_mu;
  vector[2 * !is_normal] circle_mu;
  vector<lower=0, upper=max_spread>[2] spread;
  real<lower=0, upper=1> p;
  array[is_normal] real<lower=0> sd_groups;
  vector[groups] logit_p_group;
}
transformed parameters {
  vector[2] mu = is_normal ? line_mu : circle_mu;
  vector[groups] p_group = inv_logit(logit_p_group);
}
model {
  if (is_normal) {
    line_mu ~ normal(midrange, y_range);
    spread ~ lognormal(log_sd, 1.5);
    sd_groups ~ normal(0, 2);
    logit_p_group ~ normal(logit(p), sd_groups[1]);
    for (i in 1 : n) {
      target += log_mix(p_group[group[i]], normal_lpdf(y[i] | mu[2], spread[2]),
                        normal_lpdf(y[i] | mu[1], spread[1]));
    }
  } else if (is_von_mises) {
    spread ~ lognormal(log(4), 2);
    for (i in 1 : n) {
      target += log_mix(p, von_mises_lpdf(y[i] | mu[2], spread[2]),
                        von_mises_lpdf(y[i] | mu[1], spread[1]));
    }
  } else {
    spread ~ beta(2, 2);
    for (i in 1 : n) {
      target += log_mix(p, wrapped_cauchy_lpdf(y[i] | mu[2], spread[2]),
                        wrapped_cauchy_lpdf(y[i] | mu[1], spread[1]));
    }
  }
}
