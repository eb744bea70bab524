description: >-
  The multi-source interference task: a baseline and a cost of conflict drift as random walks and
  set a lognormal response time.
parameters:
  first_baseline: {}
  first_conflict: {}
  baseline_drift: {min: 0}
  conflict_drift: {min: 0}
  rt_variance: {min: 0}
states:
  baseline: {next: baseline, noise: baseline_drift, initial: first_baseline}
  conflict: {next: conflict, noise: conflict_drift, initial: first_conflict}
observations:
  rt: {family: lognormal, predictor: baseline + conflict * interference, variance: rt_variance}
task:
  interference: {probability: 0.5}
