# A wandb sweep on the images of ./manifest.yaml:
#
#   wandb sweep configs/sweep.yaml
#   wandb agent SWEEP_ID
program: osship
method: grid
metric: {name: o2s/score, goal: minimize}
parameters:
  model: {values: [cyclegan, cut, shipgan]}
  set: {values: [learning_rate=0.0001, learning_rate=0.0002, learning_rate=0.0005]}
command:
  - ${program}
  - train-translator
  - --manifest=manifest.yaml
  - --preset=quick
  - --minutes=10
  - --wandb=online
  - ${args}
