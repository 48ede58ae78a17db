# The sum of wider ELMs, on crops that a small ELM has aligned. See docs/images.md.
dataset: gtsrb-images
features: fields
banks: [grey, colour]
augment: 40000
mirror: true
precision: auto
C: 0.05
