description: The COMPASS manual's censoring example, in which the state decays slowly towards 0.
extends: censored_walk
parameters:
  persistence: {min: -1, max: 1, value: 0.99}
states:
  inattention: {next: persistence * inattention}
