# The quickest ELM that beats people. See docs/how/pictures.md.
dataset: gtsrb-images
frames: 4
features: fields
banks: [light]
augment: 8000
mirror: true
precision: auto
C: 0.3
