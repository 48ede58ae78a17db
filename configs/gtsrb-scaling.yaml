# Accuracy and fit time against the hidden nodes and the share of the training tracks.
dataset: gtsrb-hog
features: hog1
activation: sigmoid
C: auto
precision: auto
repeats: 3
grid:
  hidden: [500, 1000, 2000, 4000]
  subset: [0.1, 0.25, 0.5, all]
