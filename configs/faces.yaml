# The IELM paper's protocol: sigmoid nodes, as many as pixels, and one C for all methods.
# The paper's own C and its sizes for UMIST are not known.
hidden: input
activation: sigmoid
C: 100
precision: float64
repeats: 10
grid:
  - dataset: [yale, orl, umist]
    per_class: [4, 5, 6, 7]
    method: [elm, mcvelm, gelm, raf, ielm]
  - dataset: [yaleb]
    per_class: [25, 30, 35, 40]
    method: [elm, mcvelm, gelm, raf, ielm]
