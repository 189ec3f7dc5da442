/*
 * From z and z_groups to p, sd_groups and group_effects, and to `raw`, whose first 2 K values are
 * the unconstrained means and spreads.
 *
 * Untuned, z holds the free unconstrained values as they are. Tuning is a change of variables,
 * with its Jacobian, after which z is close to standard normal. It leaves the model as it is, so
 * poor tuning costs only speed.
 */
vector[3 * K] raw = zeros_vector(3 * K);
if (tuned) {
  // The mode and the curvature there, as found by Newton's method.
  raw = origin + scale * z;
} else {
  raw[free] = z;
}
if (G > 0) {
  sd_groups[1] = between_jacobian(raw[3 * K], sd_groups_lower[1], sd_groups_upper[1]);
}

// A group's rows say roughly exp(pull * a - information * a^2 / 2) about its contrast a. Tuning
// standardises the contrasts and the effects by the posterior that this implies at each sd_groups,
// so there is no funnel whether a group has one row or a million.
int centring = tuned && G > 0;
matrix[G, K - 1] kept;
row_vector[K - 1] contrasts = rep_row_vector(0, K - 1);
contrasts += raw[2 * K + 1 : 3 * K - 1]';
if (centring) {
  kept = inv(1 + rep_matrix(square(sd_groups[1]), G, K - 1) .* information);
  // 0.3 is the precision of a uniform weight's logit.
  row_vector[K - 1] spread = inv_sqrt(0.3 + rep_row_vector(1, G) * (information .* kept));
  contrasts = spread .* (spread .* (rep_row_vector(1, G) * (pull .* kept)) + contrasts);
  jacobian += weights_are_free(p_lower) * sum(log(spread));
}

row_vector[K] odds = exp(contrasts * directions);
row_vector[K] share = odds / sum(odds);
p = p_lower + fmax(1 - sum(p_lower), 0) * share';
jacobian += weights_are_free(p_lower) * sum(log(share));

if (G > 0) {
  matrix[G, K - 1] standard = z_groups;
  if (centring) {
    matrix[G, K - 1] root = sqrt(kept);
    // Not rep_matrix, which drops the gradient of a row vector under --O1 (Stan 2.39).
    matrix[G, K - 1] median = rep_vector(2, G) * (log(p)' * directions');
    standard = root .* (sd_groups[1] * root .* (pull - information .* median) + effect_origin
                        + effect_scale .* z_groups + to_matrix(effect_shear * z, G, K - 1));
    jacobian += sum(log(root));
  }
  group_effects = standard * (sqrt2() * directions);
}
