# Generated data: it shows the commands offline, and says nothing about traffic signs.
dataset: synthetic
hidden: 500
activation: sigmoid
C: auto
