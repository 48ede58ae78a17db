# Three ELMs on the receptive fields that serve for signs. See docs/results/library.md.
dataset: mnist
features: fields
banks: [grey, centre, plain+plain+plain]
precision: auto
C: 1
