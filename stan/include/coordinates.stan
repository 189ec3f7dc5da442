/*
 * From z and z_levels to the parameters, with the Jacobians.
 *
 * Untuned, z holds the free unconstrained values that sizes.stan lists, with each random
 * coefficient divided by its sd.
 *
 * Tuning is a change of variables after which z is close to standard normal. It leaves the model
 * as it is, so poor tuning costs only speed.
 *
 * With random terms it goes in stages: the sds, then the rest given the sds, and last the largest
 * factor given all else. The data say roughly exp(pull * x - information * x^2 / 2) about each
 * value x. It is standardised by the posterior that this implies at the current sds, so there is
 * no funnel whether a level has one row or a million.
 */
vector[raw_size] raw;
// The sd of each level's coefficient, and the share of that variance which its rows leave.
vector[in_levels] level_sd, kept;
if (tuned && T == 0) {
  raw = origin + scale * z;
  if (polar[1]) {
    #include include/polar.stan
  }
} else {
  vector[tuned ? rows(outer_origin) : T + raw_size] outer;
  if (tuned) {
    outer = outer_origin + outer_scale * z;
  } else {
    outer = zeros_vector(T + raw_size);
    outer[head(free, S)] = z;
  }
  for (t in 1 : T) {
    tau[t] = between_jacobian(outer[t], tau_lower[t], tau_upper[t]);
  }
  if (tuned) {
    vector[rows(dense_pull)] information = dense_information + dense_term * inv_square(tau);
    vector[rows(dense_pull)] pull = dense_pull;
    if (in_levels > 0) {
      level_sd = rep_vector(0, in_levels);
      level_sd += tau[level_term];
      kept = inv(1 + square(level_sd) .* level_information);
    }
    if (spoken[1] > 0) {
      vector[2 * spoken[1]] said = said_by_levels * kept;
      for (j in 1 : spoken[1]) {
        // Through slices, or `kept` would lose its fast layout.
        information[j] += sum(said[2 * j - 1 : 2 * j - 1]);
        pull[j] += sum(said[2 * j : 2 * j]);
      }
    }
    vector[rows(dense_pull)] spread = inv_sqrt(information);
    raw = origin + scale * (spread .* (spread .* pull + outer[T + 1 : ]));
    jacobian += sum(log(spread));
  } else {
    raw = outer[T + 1 : ];
    for (j in 1 : U) {
      raw[first_beta + F + j] *= tau[term[j]];
      jacobian += log(tau[term[j]]);
    }
  }
}

if (circular) {
  for (k in 1 : K) {
    mu[k] = angle_jacobian(raw[k], mu_lower[k], mu_upper[k]);
  }
} else if (sum(polar)) {
  for (k in 1 : K) {
    mu[k] = between_jacobian(raw[k], mu_lower[k], mu_upper[k]);
  }
} else {
  mu = increasing_jacobian(raw, mu_lower, mu_upper, placement);
}
real total = 0;
for (k in 1 : K) {
  real log_odds = 0;
  for (j in max(k - 1, 1) : K - 1) {
    log_odds += raw[K + j] * directions[j, k];
  }
  p[k] = exp(log_odds);
  total += p[k];
}
// The logits sum to 0.
jacobian += -free_weights * K * log(total);
for (k in 1 : K) {
  p[k] = p_lower[k] + p_room * p[k] / total;
}
vector[rows(other_lower)] other;
for (j in 1 : rows(other_lower)) {
  other[j] = between_jacobian(raw[2 * K - 1 + j], other_lower[j], other_upper[j]);
}
if (F > 0) {
  beta = segment(raw, first_beta + 1, F);
  for (b in 1 : B) {
    beta[bounded[b]] = between_jacobian(beta[bounded[b]], beta_lower[b], beta_upper[b]);
  }
}

if (U > in_levels) {
  u = rep_vector(0, U);
  u += append_row(raw[first_beta + F + 1 : ], zeros_vector(in_levels));
}
if (in_levels > 0) {
  // A level's rows speak of the means and the logits, not of their unconstrained values.
  vector[raw_size] given = rep_vector(0, raw_size);
  given += append_row(append_row(mu, 2 * directions * log(p)), raw[2 * K : ]);
  vector[in_levels] left = level_sd .* sqrt(kept);
  vector[in_levels] by_level = left .* (left .* (level_pull - level_on_raw * given) + level_origin
                                        + level_scale .* z_levels);
  if (turned[1]) {
    by_level = csr_matrix_times_vector(in_levels, in_levels, level_axes, axes_column, axes_start,
                                       by_level);
  }
  // Otherwise each of a level's coefficients is given those before it.
  for (j in 2 : size(level_on_level) + 1) {
    int last = j * levels;
    vector[levels] own = rep_vector(0, levels);
    for (i in 1 : j - 1) {
      own += level_on_level[j - 1, i] .* by_level[(i - 1) * levels + 1 : i * levels];
    }
    by_level[last - levels + 1 : last] -= square(left[last - levels + 1 : last]) .* own;
  }
  if (U == in_levels) {
    u = by_level;
  } else {
    u[U - in_levels + 1 : U] = by_level;
  }
  jacobian += sum(log(left));
}
