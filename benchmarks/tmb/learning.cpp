// The built-in model `learning`, with the state as a random effect.
#include <TMB.hpp>

template <class Type>
Type objective_function<Type>::operator()() {
  DATA_VECTOR(log_rt);
  DATA_VECTOR(correct);
  PARAMETER(log_drift);
  PARAMETER(log_rt_variance);
  PARAMETER(b0);
  PARAMETER(b1);
  PARAMETER(c0);
  PARAMETER_VECTOR(x);
  Type step_sd = exp(log_drift / 2), rt_sd = exp(log_rt_variance / 2);
  Type cost = -dnorm(x(0), Type(0), Type(1), true);
  for (int k = 0; k < x.size(); k++) {
    if (k > 0) cost -= dnorm(x(k), x(k - 1), step_sd, true);
    cost -= dnorm(log_rt(k), b0 + b1 * x(k), rt_sd, true);
    cost -= dbinom_robust(correct(k), Type(1), c0 + x(k), true);
  }
  return cost;
}
