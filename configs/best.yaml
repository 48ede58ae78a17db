# Four wider ELMs that see each sign differently. See docs/images.md.
dataset: gtsrb-images
frames: 15
features: fields
banks: [fine, tinted, boxed, centre]
augment: 60000
mirror: true
precision: auto
C: 0.1
