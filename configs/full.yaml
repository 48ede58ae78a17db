# The published run without its memory limit: all rows, and C chosen on held-out tracks.
dataset: gtsrb-hog
features: hog1
subset: all
hidden: 9000
activation: sigmoid
C: auto
precision: auto
