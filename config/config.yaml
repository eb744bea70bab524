# docs/config.md is the reference. A study of published data runs only in the target `published`.
studies:
  learning:
    description: A simulated cohort learns an association, and gets faster and more accurate.
    data:
      simulate:
        model: learning
        subjects: 12
        trials: 120
        seed: 1
        parameters:
          drift: {value: 0.06, sd: 0.3}
          rt_variance: {value: 0.05, sd: 0.3}
          b0: {value: -0.3, sd: 0.15}
          b1: {value: -0.2, sd: 0.04}
          c0: {value: 0.3, sd: 0.3}
    models: [learning]

  macaque:
    description: A macaque learns a location-scene association (Prerau et al. 2009).
    data: {published: macaque}
    models: [learning]

  gold:
    description: Controls and people with schizophrenia learn from gains and losses (Gold et al. 2012).
    data: {published: gold}
    models: [learning, hybrid]
