/*
 * A density of any shape on the line or the circle, or two classes of any shape: fixed kernels
 * with smooth weights.
 *
 *   the class of a row ~ categorical(the row's weights), summed out
 *   its kernel ~ categorical(that class's kernel_weights), summed out
 *   y ~ normal(the kernel's centre + the row's shift, the kernel's width), wrapped on a circle
 *
 *   a class's kernel_weights are proportional to its share of each kernel, times exp(curve)
 *   curve = harmonics * the first random term, whose sd tau[1] is the curve's amplitude
 *   a single density's curve may have waves added, whose sizes are linear in further random terms
 *   a row's weights = softmax(log(p) + its effects)
 *
 * The shares tell two classes apart, by giving each the kernels on its side of a boundary.
 * examples/smooth.json is a short data file for this program.
 */
functions {
  #include include/kernel_mixture.stanfunctions
  #include include/priors.stanfunctions
  #include include/constraints.stanfunctions
  #include include/polar.stanfunctions
}
data {
  int<lower=1, upper=2> K; // classes
  int<lower=0, upper=1> circular; // if so, values are radians from -pi to pi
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
  array[N] int<lower=1> shift_row, shape_row, p_row;

  vector<lower=0>[K] p_lower, p_concentration; // lower bounds that sum to 1 fix p

  // How many distinct rows of covariates each parameter has; 0 if it depends on none.
  int<lower=0> shift_rows, shape_rows, p_rows;
  #include include/regression_data.stan
  // A sparse matrix maps u to the sizes of D waves in each distinct row, wave after wave.
  int<lower=0> D, C_entries, C_starts;
  matrix[D ? E : 0, D] waves;
  vector[C_entries] C_value;
  array[C_entries] int C_column;
  array[C_starts] int C_start;
  #include include/tuning_data.stan
}
transformed data {
  // The kernels are fixed, so coordinates.stan has no mean or spread to place.
  vector[K] mu_lower = zeros_vector(K);
  vector[K] mu_upper = mu_lower;
  vector[K] other_lower = ones_vector(K);
  vector[K] other_upper = other_lower;
  int effect_count = K * shift_rows;
  #include include/sizes.stan

  matrix[V, E] kernels = normal_kernels(low, high, centre, width);
  if (circular) {
    kernels += normal_kernels(low, high, centre - 2 * pi(), width)
               + normal_kernels(low, high, centre + 2 * pi(), width);
  }
  // With a curve for each row of covariates, a value needs only the few kernels near it.
  matrix[shape_rows ? N : 0, E] near = kernels[value[1 : (shape_rows ? N : 0)]];
  for (n in 1 : rows(near)) {
    real least = 1e-10 * max(near[n]);
    for (e in 1 : E) {
      near[n, e] *= near[n, e] > least;
    }
  }
  vector[rows(csr_extract_w(near))] near_value = csr_extract_w(near);
  array[rows(near) + 1] int near_start = csr_extract_u(near);
  array[rows(near_value)] int near_place = csr_extract_v(near);
  for (n in 1 : rows(near)) {
    for (j in near_start[n] : near_start[n + 1] - 1) {
      near_place[j] = (near_place[j] - 1) * shape_rows + shape_row[n];
    }
  }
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
  if (shape_rows > 0) {
    vector[shape_rows * D] flat = csr_matrix_times_vector(shape_rows * D, U, C_value, C_column,
                                                          C_start, u);
    matrix[shape_rows, D] sizes = rep_matrix(0, shape_rows, D);
    for (d in 1 : D) {
      sizes[ : , d] = segment(flat, (d - 1) * shape_rows + 1, shape_rows);
    }
    matrix[shape_rows, E] heights = diag_post_multiply(exp(sizes * waves'), kernel_weights[ : , 1]);
    shape_row ~ kernel_curves(count, heights, near_value, near_place, near_start);
  } else if (shift_rows == 0) {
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
