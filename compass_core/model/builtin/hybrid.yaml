description: >-
  Actor-critic mixed with Q-learning (Gold et al. 2012), with credit given to the action taken.
parameters:
  critic_rate: {min: 0, max: 1, start: 0.1}
  actor_rate: {min: 0, max: 1, start: 0.1}
  q_rate: {min: 0, max: 1, start: 0.1}
  mixing: {min: 0, max: 1, start: 0.5}
states:
  value:
    by: stimulus
    next: value + critic_rate * (reward - value)
    noise: 0.01
    initial: 0
  actor:
    by: stimulus
    next: actor + actor_rate * (2 * correct - 1) * (reward - value)
    noise: 0.01
    initial: 0
  q:
    next: q + q_rate * ((2 * correct - 1) * reward - q)
    noise: 0.01
    initial: 0
observations:
  correct: {family: bernoulli, predictor: (1 - mixing) * actor + mixing * q}
task:
  stimulus: {levels: [1, 2, 3, 4]}
  # Pairs 1 and 2 win on a correct choice, and pairs 3 and 4 lose on an error.
  reward: {value: correct - (stimulus > 2)}
