description: >-
  Happiness ratings read out mood, a running average of reward prediction errors (Eldar et al.
  2016), over a baseline that drifts.
extends: rating_baseline
parameters:
  learning_rate: {min: 0, max: 1, start: 0.1}
  mood_rate: {min: 0, max: 1, start: 0.5}
  mood_weight: {}
states:
  value:
    next: value + learning_rate * (reward - value)
    when: &outcome fill(reward == reward, 0)  # 0 where the reward is blank
    noise: 0
    initial: 0
  mood:
    next: mood + mood_rate * (reward - value - mood)
    when: *outcome
    noise: 0
    initial: 0
observations:
  rating:
    # The rating follows the outcome, so it reads the mood after this trial's update.
    predictor: >-
      baseline + mood_weight
      * (mood + mood_rate * fill(reward == reward, 0) * (fill(reward, 0) - value - mood))
task:
  reward: {probability: 0.5}
