// Each mixture function's value at the data, for test_stan_functions.py.
functions {
  #include ../stan/include/mixture.stanfunctions
  #include ../stan/include/kernel_mixture.stanfunctions
  #include ../stan/include/normal_mixture.stanfunctions
  #include ../stan/include/von_mises_mixture.stanfunctions
  #include ../stan/include/wrapped_cauchy_mixture.stanfunctions
}
data {
  int N, K, Q, R, S;
  vector[N] y, low, high, count;
  matrix[N, K] weights;
  matrix[R, K] mu;
  matrix[S, K] sigma, kappa, rho;
  array[N] int mu_row, row;
  real step;
  vector[Q] rule_offset, rule_weight;
}
transformed data {
  matrix[N, 2] halves = half_angles(y);
  // Three kernels, of which class k gives kernel e a weight in proportion to e^k.
  vector[3] centre = [-2, 1, 6]', width = [1.5, 1, 2]';
  matrix[3, K] by_kernel;
  for (k in 1 : K) {
    by_kernel[ : , k] = softmax(k * log([1, 2, 3]'));
  }
  matrix[N, 3] at_values = normal_kernels(y, y, centre, width);
  matrix[N, 3] in_intervals = normal_kernels(low, high, centre, width);
  array[N] int each = linspaced_int_array(N, 1, N);
  vector[N] from = fmax(low, -1e100), to = fmin(high, 1e100), shift = mu[mu_row, 1];
  // Each row's curve is the class of its number, counting round, with weights that sum to 3.
  array[N] int curve;
  matrix[N, 3 * K] near = rep_matrix(0, N, 3 * K);
  for (n in 1 : N) {
    curve[n] = (n - 1) % K + 1;
    near[n, {curve[n], K + curve[n], 2 * K + curve[n]}] = at_values[n];
  }
  vector[N] swapped = linspaced_vector(N, 0.1, 0.5);
}
generated quantities {
  real curves = kernel_curves_lpmf(curve | count, 3 * by_kernel', csr_extract_w(near),
                                   csr_extract_v(near), csr_extract_u(near));
  real von_mises_swaps = von_mises_mixture_lpdf(y | halves, count, weights, mu, mu_row, kappa, row,
                                                [0]', [1]', K, swapped);
  real wrapped_cauchy_swaps = wrapped_cauchy_mixture_lpdf(y | halves, count, weights, mu, mu_row,
                                                          rho, row, K, swapped);
  real kernels_exact = kernel_mixture_lpmf(each | count, weights, by_kernel, at_values);
  real kernels_intervals = kernel_mixture_lpmf(each | count, weights, by_kernel, in_intervals);
  real shifted_exact = shifted_kernel_mixture_lpdf(y | count, weights, by_kernel, shift, centre,
                                                   width);
  real shifted_intervals = shifted_kernel_mixture_log_mass(from, to, count, weights, by_kernel,
                                                           shift, centre, width);
  int first_kernel = first_kernel_reaching(7.5, centre, width);
  int last_kernel = last_kernel_reaching(-7, centre, width);
  real normal_exact = normal_mixture_lpdf(y | count, weights, mu, mu_row, sigma, row);
  real normal_intervals = normal_mixture_log_mass(low, high, count, weights, mu, mu_row, sigma,
                                                  row);
  real von_mises_exact = von_mises_mixture_lpdf(y | halves, count, weights, mu, mu_row, kappa, row,
                                                [0]', [1]', 0, count);
  real von_mises_rounded = von_mises_mixture_lpdf(y | halves, count, weights, mu, mu_row, kappa,
                                                  row, rule_offset, rule_weight, 0, count);
  real wrapped_cauchy_exact = wrapped_cauchy_mixture_lpdf(y | halves, count, weights, mu, mu_row,
                                                          rho, row, 0, count);
  real wrapped_cauchy_rounded = rounded_wrapped_cauchy_mixture_lpdf(y | step, count, weights, mu,
                                                                    mu_row, rho, row, 0, count);
}
