// What coordinates.stan needs to speed up sampling. With "tuned": 0, leave the rest out.
int<lower=0, upper=1> tuned;
array[tuned] int<lower=0> free_count;
vector[tuned * 3 * K] origin;
matrix[tuned * 3 * K, sum(free_count)] scale;
array[tuned * K] int<lower=1, upper=K> placement;
matrix[tuned * (K - 1), K] basis;
matrix[tuned * G, K - 1] information;
matrix[tuned * G, K - 1] pull;
matrix[tuned * G, K - 1] effect_origin;
matrix[tuned * G, K - 1] effect_scale;
matrix[tuned * G * (K - 1), sum(free_count)] effect_shear;
