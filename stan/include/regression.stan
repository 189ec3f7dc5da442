// The priors of the coefficients, and what they make of each distinct row of covariates.
if (F > 0) {
  beta ~ normal(beta_location, beta_scale);
}
if (T > 0) {
  tau ~ positive_prior(tau_kind, tau_location, tau_scale, tau_shape);
  for (t in 1 : T) {
    segment(u, term_start[t], term_size[t]) ~ normal(0, tau[t]);
  }
}

// Each row of weights is softmax(log(p) + its effects). The last K rows are for controls.
matrix[max(p_rows, 1) + K, K] weights = rep_matrix(0, max(p_rows, 1) + K, K);
// Those of the means and then of the other parameters, each column after column.
vector[effect_count] effects;
if (p_rows == 0) {
  weights += append_row(p', control_weights);
}
if (F + U > 0) {
  vector[F + U] coefficients;
  if (F == 0) {
    coefficients = u;
  } else {
    coefficients = rep_vector(0, F + U);
    coefficients += append_row(beta, zeros_vector(U));
    if (U > 0) {
      coefficients[F + 1 : F + U] = u;
    }
  }
  if (p_rows > 0) {
    vector[K * p_rows] ratios = exp(csr_matrix_times_vector(K * p_rows, F + U, W_value, W_column,
                                                            W_start, coefficients));
    matrix[p_rows, K] row_odds = rep_matrix(0, p_rows, K);
    if (bands == 0) {
      for (k in 1 : K) {
        row_odds[ : , k] = p[k] * segment(ratios, (k - 1) * p_rows + 1, p_rows);
      }
    } else {
      // A row is negative if it has escaped infection so far. Its effects multiply the force.
      vector[p_rows + 1] exposed = exposure * exp(band_design * coefficients);
      vector[p_rows] log_escape = log(p[1]) / sum(exposed[p_rows + 1 : p_rows + 1])
                                  * exposed[1 : p_rows] .* ratios[p_rows + 1 : 2 * p_rows]
                                  ./ ratios[1 : p_rows];
      row_odds[ : , 1] = exp(log_escape);
      row_odds[ : , 2] = -expm1(log_escape);
    }
    weights += append_row(rep_matrix(0, p_rows, K), control_weights);
    weights[1 : p_rows] = diag_pre_multiply(inv(row_odds * ones_vector(K)), row_odds);
  }
  if (X_entries > 0) {
    // Copied through slices, or the weights would lose their fast layout along with these.
    vector[F + U] copy;
    for (j in 1 : F + U) {
      copy[j] = sum(coefficients[j : j]);
    }
    effects = csr_matrix_times_vector(effect_count, F + U, X_value, X_column, X_start, copy);
  }
}
