# The IELM paper's protocol: sigmoid nodes, as many as pixels, and one C for all methods.
# Its own C is not known: 10 did best on held-out training rows, as a mean over the methods.
# It gives no sizes for UMIST.
hidden: input
activation: sigmoid
C: 10
precision: float64
repeats: 10
grid:
  - dataset: [yale, orl, umist]
    per_class: [4, 5, 6, 7]
    method: [elm, mcvelm, gelm, raf, ielm]
  - dataset: [yaleb]
    per_class: [25, 30, 35, 40]
    method: [elm, mcvelm, gelm, raf, ielm]
