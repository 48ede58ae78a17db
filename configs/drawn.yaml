# `fast`, with speed limits that the program draws. Their typefaces are outside data.
dataset: gtsrb-images
features: fields
banks: [quick]
augment: 20000
drawings: 6000
mirror: true
precision: auto
C: 0.1
