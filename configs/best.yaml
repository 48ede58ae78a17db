# Three wider ELMs that see each sign differently. See docs/how/pictures.md.
dataset: gtsrb-images
features: fields
banks: [fine, tinted, boxed]
augment: 60000
mirror: true
precision: auto
C: 1
