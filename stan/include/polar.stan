/*
 * Coordinates for a mixture with more components than its data need. They overwrite the means,
 * weights and spreads in `raw`.
 *
 * Each component is a point in space, three values of z. Its distance from the origin is twice the
 * root of the rows that it holds, its longitude gives its mean, and its latitude its spread, both
 * through their priors' quantiles. A component of any size is then known to about one unit, and an
 * empty one passes through the origin to reappear anywhere, where it would have met a funnel.
 */
vector[K] longitude, rise, radius, from_axis;
for (k in 1 : K) {
  // Through slices, or z would lose its fast layout.
  real east = sum(z[3 * k - 2 : 3 * k - 2]);
  real north = sum(z[3 * k - 1 : 3 * k - 1]);
  rise[k] = sum(z[3 * k : 3 * k]);
  longitude[k] = atan2(north, east);
  from_axis[k] = hypot(east, north);
  radius[k] = hypot(from_axis[k], rise[k]);
}
// On the line, the components take the points in the order of their means.
array[K] int point = circular ? linspaced_int_array(K, 1, K) : sort_indices_asc(longitude);
real all_held = 0;
for (k in 1 : K) {
  int j = point[k];
  // Near the origin the rows go as the volume, so that the density there is finite.
  real root = cbrt(radius[j] * square(radius[j]) + 3.375);
  real held = (square(root) - 2.25) / 4;
  all_held += held;
  jacobian += -log(root * held);
  for (i in 1 : K - 1) {
    raw[K + i] += 2 * directions[i, k] * log(held);
  }

  real mean_score = circular ? 0 : inv_Phi(longitude[j] / (2 * pi()) + 0.5);
  real spread_score = inv_Phi((1 + rise[j] / radius[j]) / 2);
  // A component that narrows onto a few rows feels forces too sharp for any useful step.
  real sharpness = (held + 1) * square(mean_reach[piece_of(mean_score)]
                                       / (least_width[piece_of(spread_score)] * from_axis[j]));
  real damping = sqrt((1 + sharpness) / (1 + sharpness + square(sharpness)));
  if (mu_lower[k] < mu_upper[k]) {
    if (circular) {
      raw[k] = damped(longitude[j], damping);
    } else {
      raw[k] = quantile_jacobian(damped(mean_score, damping), mean_quantiles);
    }
  }
  if (own_spread[k]) {
    raw[2 * K - 1 + own_spread[k]] = quantile_jacobian(damped(spread_score, damping),
                                                       spread_quantiles);
  }
}
// The rows held in all are no part of the model, so they get a distribution of their own.
jacobian += log(all_held) - 2 * square(sqrt(all_held) - sqrt(total_count[1]));
// Any further parameters of a family go with their points.
for (i in 1 : circular ? 0 : (rows(other_lower) - 1) %/% K) {
  vector[K] unsorted;
  for (k in 1 : K) {
    unsorted[k] = raw[first_beta - i * K + k];
  }
  for (k in 1 : K) {
    raw[first_beta - i * K + k] = unsorted[point[k]];
  }
}
