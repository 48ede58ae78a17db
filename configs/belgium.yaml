# BelgiumTSC, where colour tells more classes apart. See docs/how/pictures.md.
dataset: belgium
features: fields
banks: [painted, fine, tinted]
augment: 12000
mirror: true
precision: auto
C: 0.2
