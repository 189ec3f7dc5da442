// Coefficients: F fixed ones, of which B have bounds, then T random terms with an sd each.
int<lower=0> F;
vector[F] beta_location;
vector<lower=0>[F] beta_scale;
int<lower=0, upper=F> B;
array[B] int<lower=1, upper=F> bounded;
vector[B] beta_lower, beta_upper;
int<lower=0> T;
array[T] int<lower=1> term_size;
vector<lower=0>[T] tau_lower, tau_upper;
array[T] int<lower=0, upper=6> tau_kind; // see positive_prior_lpdf
vector[T] tau_location, tau_scale, tau_shape;

// Each distinct row of a parameter has K effects. Two sparse matrices, in compressed rows, map
// [beta, u] to them, column after column: W for the weights, and X for the means and then the rest.
int<lower=0> X_entries, X_starts, W_entries, W_starts;
vector[X_entries] X_value;
array[X_entries] int X_column;
array[X_starts] int X_start;
vector[W_entries] W_value;
array[W_entries] int W_column;
array[W_starts] int W_start;

// A catalytic model has a force of infection in each band of age; any other has no bands.
int<lower=0> bands;
// The time that each distinct row of the weights has spent in each band, and last the typical row.
matrix[bands ? p_rows + 1 : 0, bands] exposure;
matrix[bands, F + sum(term_size)] band_design; // from [beta, u] to the logs of the forces
