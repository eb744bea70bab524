description: The hybrid model, with a response time that follows the preference for the correct choice.
extends: hybrid
parameters:
  b0: {}
  b1: {}
  rt_variance: {min: 0}
observations:
  rt:
    family: lognormal
    predictor: b0 + b1 * ((1 - mixing) * actor + mixing * q)
    variance: rt_variance
