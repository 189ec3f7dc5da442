// Each mixture function's value at the data, for test_stan_functions.py.
functions {
  #include ../stan/include/mixture.stanfunctions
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
}
generated quantities {
  real normal_exact = normal_mixture_lpdf(y | count, weights, mu, mu_row, sigma, row);
  real normal_intervals = normal_mixture_log_mass(low, high, count, weights, mu, mu_row, sigma,
                                                  row);
  real von_mises_exact = von_mises_mixture_lpdf(y | halves, count, weights, mu, mu_row, kappa, row,
                                                [0]', [1]');
  real von_mises_rounded = von_mises_mixture_lpdf(y | halves, count, weights, mu, mu_row, kappa,
                                                  row, rule_offset, rule_weight);
  real wrapped_cauchy_exact = wrapped_cauchy_mixture_lpdf(y | halves, count, weights, mu, mu_row,
                                                          rho, row);
  real wrapped_cauchy_rounded = rounded_wrapped_cauchy_mixture_lpdf(y | step, count, weights, mu,
                                                                    mu_row, rho, row);
}
