/*
 * A density of any shape, or two classes of any shape: fixed kernels with smooth weights.
 *
 *   the class of a row ~ categorical(the row's weights), summed out
 *   its kernel ~ categorical(that class's kernel_weights), summed out
 *   y ~ normal(the kernel's centre + the row's shift, the kernel's width)
 *
 *   a class's kernel_weights are proportional to its share of each kernel, times exp(curve)
 *   curve = harmonics * the first random term, whose sd tau[1] is the curve's amplitude
 *   a row's weights = softmax(log(p) + its effects)
 *
 * The shares tell two classes apart, by giving each the kernels on its side of a boundary.
 * examples/smooth.json is a short data file for this program.
 */
functions {
  #include include/kernel_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
}
data {
  int<lower=1, upper=2> K; // classes
  int<lower=1> E; // kernels
  vector[E] centre;
  vector<lower=0>[E] width;
  matrix<lower=0>[E, K] share;
  int<lower=1> H;
  matrix[E, H] harmonics;

  // The distinct values, as intervals. One end may be infinite.
  int<lower=1> V;
  vector[V] low, high;
  int<lower=1> N;
  array[N] int<lower=1, upper=V> value; // of each row, with exact ones first
  vector[N] count; // how many times each was observed
  // Which distinct row of each parameter it has. A control of class k has max(p_rows, 1) + k.
  array[N] int<lower=1> shift_row, p_row;

  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> shift_rows, p_rows;
  #include include/regression_data.stan
  #include include/tuning_data.stan
}
transformed data {
  // The kernels are fixed, so coordinates.stan has no mean or spread to place.
  int circular = 0;
  vector[K] mu_lower = zeros_vector(K);
  vector[K] mu_upper = mu_lower;
  vector[K] other_lower = ones_vector(K);
  vector[K] other_upper = other_lower;
  int effect_count = K * shift_rows;
  #include include/sizes.stan

  matrix[V, E] kernels = normal_kernels(low, high, centre, width);
  int exact = 0;
  for (n in 1 : N) {
    exact += low[value[n]] == high[value[n]];
  }
  vector[N] row_low = fmax(low[value], -1e100);
  vector[N] row_high = fmin(high[value], 1e100);
}
parameters {
  vector[S] z;
  vector[in_levels] z_levels;
}
transformed parameters {
  simplex[K] p;
  vector[F] beta; // fixed coefficients
  vector<lower=0>[T] tau; // the sd of each random term
  vector[U] u; // random coefficients
  {
    vector[K] mu;
    #include include/coordinates.stan
  }
}
model {
  p ~ dirichlet(p_concentration);
  matrix[E, K] kernel_weights = rep_matrix(0, E, K);
  vector[E] height = exp(harmonics * u[1 : H]);
  for (k in 1 : K) {
    vector[E] unscaled = share[ : , k] .* height;
    kernel_weights[ : , k] = unscaled * inv(sum(unscaled));
  }

  #include include/regression.stan
  if (shift_rows == 0) {
    value ~ kernel_mixture(count, weights[p_row], kernel_weights, kernels);
  } else {
    vector[N] shift = rep_vector(0, N);
    shift += effects[shift_row]; // the same in each class
    matrix[N, K] row_weights = weights[p_row];
    // Arrays, since the `min` of a vector would cost every vector its fast layout.
    array[N] real from, to;
    for (n in 1 : N) {
      from[n] = row_low[n] - effects[shift_row[n]];
      to[n] = row_high[n] - effects[shift_row[n]];
    }
    // A few rows at a time, since they need only the kernels near them.
    int a = 1;
    while (a <= N) {
      int b = min(a + 63, a <= exact ? exact : N);
      int e = first_kernel_reaching(min(from[a : b]), centre, width);
      int f = max(last_kernel_reaching(max(to[a : b]), centre, width), e);
      if (a <= exact) {
        row_low[a : b] ~ shifted_kernel_mixture(count[a : b], row_weights[a : b, 1 : K],
                                                kernel_weights[e : f, 1 : K], shift[a : b],
                                                centre[e : f], width[e : f]);
      } else {
        target += shifted_kernel_mixture_log_mass(row_low[a : b], row_high[a : b], count[a : b],
                                                  row_weights[a : b, 1 : K],
                                                  kernel_weights[e : f, 1 : K], shift[a : b],
                                                  centre[e : f], width[e : f]);
      }
      a = b + 1;
    }
  }
}
