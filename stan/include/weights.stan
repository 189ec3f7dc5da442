// A row of weights for each source. Those of a control are 1 for its own component.
matrix[max(G, 1) + K, K] weights = rep_matrix(0, max(G, 1) + K, K);
weights += append_row(rep_matrix(0, max(G, 1), K), identity_matrix(K));
if (G == 0) {
  weights[1] = p';
} else {
  // Each group's softmax(log(p) + sd_groups / sqrt(2) * group_effects).
  matrix[G, K] odds = diag_post_multiply(exp(sd_groups[1] / sqrt2() * group_effects), p);
  weights[1 : G] = diag_pre_multiply(inv(odds * ones_vector(K)), odds);
}
