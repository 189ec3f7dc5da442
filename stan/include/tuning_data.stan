// What coordinates.stan needs to speed up sampling. With "tuned": 0, leave the rest out.
int<lower=0, upper=1> tuned;
array[tuned] int<lower=0> free_count, raw_count, dense_count;
array[tuned * K] int<lower=1, upper=K> placement;
// The mode, and the root of the covariance there, as found by Newton's method.
vector[sum(raw_count)] origin;
matrix[sum(raw_count), sum(dense_count)] scale;

// For polar.stan: the place of each spread that is free and unshared, or 0; the quantiles of the
// priors, unconstrained; and, between those, how fast a mean moves and how narrow is too narrow.
array[tuned] int<lower=0, upper=1> polar;
array[sum(polar)] real<lower=0> total_count;
array[sum(polar) * K] int<lower=0> own_spread;
vector[sum(polar) * 25] mean_quantiles, spread_quantiles;
vector[sum(polar) * 24] mean_reach, least_width;

// The rest is for random terms. The largest factor has G levels, and J coefficients in each. Its
// levels speak of the first `spoken` values outside it, and are `turned` if they have axes.
array[tuned && T] int<lower=0> G, J, spoken, turned;
vector[size(G) * (T + sum(dense_count))] outer_origin;
matrix[rows(outer_origin), sum(free_count)] outer_scale;
// What the data say of the values outside that factor, and how its levels add to it.
vector[size(G) * sum(dense_count)] dense_information, dense_pull;
matrix[rows(dense_pull), T] dense_term;
matrix[2 * sum(spoken), sum(G) * sum(J)] said_by_levels;
// What they say of each level, and how that changes with the values that it is given.
array[sum(G) * sum(J)] int<lower=1, upper=T> level_term;
vector[sum(G) * sum(J)] level_information, level_pull, level_origin, level_scale;
matrix[sum(G) * sum(J), sum(raw_count)] level_on_raw;
// A level's coefficients either have axes on which they are independent, or follow one another.
vector[sum(turned) * sum(G) * sum(J) * sum(J)] level_axes;
array[sum(turned) ? 0 : max(sum(J) - 1, 0), max(sum(J) - 1, 0)] vector[sum(G)] level_on_level;
