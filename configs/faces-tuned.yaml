# The grid of faces.yaml, where each fit chooses its method's parameters by five-fold
# cross-validation on its own training rows. `--set per_class=5` runs one size.
hidden: input
activation: sigmoid
C: auto
eta: auto
graph_weight: auto
ridge: auto
precision: float64
repeats: 10
grid:
  - dataset: [yale, orl, umist]
    per_class: [4, 5, 6, 7]
    method: [elm, mcvelm, gelm, raf, ielm]
  - dataset: [yaleb]
    per_class: [25, 30, 35, 40]
    method: [elm, mcvelm, gelm, raf, ielm]
