# The published run, which scored 91.94%.
dataset: gtsrb-hog
features: hog1
subset: even-frames
hidden: 9000
activation: sigmoid
C: 1000
