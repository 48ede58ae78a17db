# One ELM on two layers of receptive fields. See docs/how/pictures.md.
dataset: gtsrb-images
features: fields
banks: [quick]
augment: 20000
mirror: true
precision: auto
C: 0.1
