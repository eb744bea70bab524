description: Ratings scatter around a baseline that drifts.
parameters:
  first_baseline: {}
  drift: {min: 0}
  rating_variance: {min: 0}
states:
  baseline: {next: baseline, noise: drift, initial: first_baseline}
observations:
  rating: {family: normal, predictor: baseline, variance: rating_variance}
