// Each mixture function's value at the data, for test_stan_functions.py.
functions {
  #include ../stan/include/mixture.stanfunctions
  #include ../stan/include/normal_mixture.stanfunctions
  #include ../stan/include/von_mises_mixture.stanfunctions
  #include ../stan/include/wrapped_cauchy_mixture.stanfunctions
}
data {
  int N, K, Q;
  vector[N] y, low, high, count;
  matrix[N, K] weights;
  vector[K] mu, sigma, kappa, rho;
  real step;
  vector[Q] rule_offset, rule_weight;
}
generated quantities {
  real normal_exact = normal_mixture_lpdf(y | count, weights, mu, sigma);
  real normal_intervals = normal_mixture_log_mass(low, high, count, weights, mu, sigma);
  real von_mises_exact = von_mises_mixture_lpdf(y | count, weights, mu, kappa);
  real von_mises_rounded = rounded_von_mises_mixture_lpdf(y | rule_offset, rule_weight, count,
                                                          weights, mu, kappa);
  real wrapped_cauchy_exact = wrapped_cauchy_mixture_lpdf(y | count, weights, mu, rho);
  real wrapped_cauchy_rounded = rounded_wrapped_cauchy_mixture_lpdf(y | step, count, weights, mu,
                                                                    rho);
}
