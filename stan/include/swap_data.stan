// Swap errors: a component that is centred on one of the row's non-targets, each as likely.
int<lower=0, upper=K> swap; // which component that is; 0 for none
array[swap ? N : 0] int<lower=0> non_target_count;
vector[sum(non_target_count)] non_target; // radians, row after row
