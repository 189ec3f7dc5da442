// Sizes and places that follow from the data.
int U = sum(term_size);
array[T] int term_start;
array[U] int term;
for (t in 1 : T) {
  term_start[t] = sum(head(term_size, t - 1)) + 1;
  term[term_start[t] : term_start[t] + term_size[t] - 1] = rep_array(t, term_size[t]);
}
matrix[K - 1, K] directions = helmert_directions(K);
matrix[K, K] control_weights = identity_matrix(K);
real p_room = fmax(1 - sum(p_lower), 0);
int free_weights = K > 1 && p_room > 1e-9;

// The unconstrained values: T sds, then `raw`, which holds K means, K - 1 contrasts of the
// weights, the other parameters, and the coefficients but for those in z_levels.
int first_beta = 2 * K - 1 + rows(other_lower);
int levels = sum(G);
int in_levels = sum(G) * sum(J);
// The places of level_axes in a sparse matrix, in compressed rows.
array[rows(level_axes)] int axes_column;
array[in_levels + 1] int axes_start;
for (j in 0 : in_levels) {
  axes_start[j + 1] = j * sum(J) + 1;
}
for (j in 0 : rows(level_axes) - 1) {
  axes_column[j + 1] = j % J[1] * levels + j %/% J[1] % levels + 1;
}
int raw_size = first_beta + F + U - in_levels;
vector[T + raw_size] room = ones_vector(T + raw_size);
room[1 : T + K] = append_row(tau_upper - tau_lower, mu_upper - mu_lower);
room[T + K + 1 : T + first_beta] = append_row(rep_vector(free_weights, K - 1),
                                              other_upper - other_lower);
for (b in 1 : B) {
  room[T + first_beta + bounded[b]] = beta_upper[b] - beta_lower[b];
}
array[T + raw_size] int free;
int S = 0;
for (j in 1 : T + raw_size) {
  if (room[j] > 0) {
    S += 1;
    free[S] = j;
  }
}
if (tuned) {
  S = free_count[1];
}
