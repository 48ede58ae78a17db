dataset: ./scenes
task: detection
test_fraction: 0.2
C: auto
seed: 0
