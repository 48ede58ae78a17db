# The ELM family on HOG 1, with as many nodes as inputs, which ielm needs. Each fit chooses C on
# held-out training tracks. The kernel matrix of all rows takes 11 GiB, so kernel gets a quarter
# of the tracks, with elm on the same rows beside it.
dataset: gtsrb-hog
features: hog1
hidden: input
activation: sigmoid
C: auto
precision: float64
repeats: 3
grid:
  - method: [elm, mcvelm, gelm, ielm, ielm-projected, raf]
  - method: [weighted]
    weighting: [inverse, golden]
  - method: [elm, kernel]
    subset: [0.25]
