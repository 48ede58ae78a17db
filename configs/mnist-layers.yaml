# Two ELM autoencoders on MNIST's bare pixels, below one wide layer. See docs/results/library.md.
dataset: mnist
features: pixels
scale: contrast
layers: [700, 700]
layer_ridge: 6
hidden: 11500
activation: tanh
weight_scale: 0.4
C: 10000
precision: float64
