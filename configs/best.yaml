# Three wider ELMs that see each sign differently. See docs/images.md.
dataset: gtsrb-images
features: fields
banks: [grey, centre, colour]
augment: 30000
mirror: true
precision: auto
C: 0.07
