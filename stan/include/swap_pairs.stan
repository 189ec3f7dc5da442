// Each pair of a row and one of its non-targets, at each point of the quadrature rule.
int pairs = Q * rows(non_target);
vector[pairs] pair_sine; // the square of the sine of half the angle between them
array[pairs] int pair_row;
// A sparse matrix, in compressed rows, that averages over each row's pairs.
vector[pairs] pair_share;
array[pairs] int pair_place;
array[size(non_target_count) + 1] int pair_start = rep_array(1, size(non_target_count) + 1);
vector[size(non_target_count)] lacks_non_targets;
for (n in 1 : size(non_target_count)) {
  lacks_non_targets[n] = non_target_count[n] == 0;
  pair_start[n + 1] = pair_start[n] + Q * non_target_count[n];
  for (j in pair_start[n] : pair_start[n + 1] - 1) {
    int q = (j - 1) % Q + 1;
    pair_sine[j] = square(sin((y[n] + rule_offset[q] - non_target[(j - 1) %/% Q + 1]) / 2));
    pair_share[j] = rule_weight[q] / non_target_count[n];
    pair_row[j] = n;
    pair_place[j] = j;
  }
}
