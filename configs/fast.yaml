# Receptive fields on the images, in about a minute.
dataset: gtsrb-images
features: fields
banks: [grey7]
augment: 80000
mirror: true
views: 3
precision: auto
C: 0.1
