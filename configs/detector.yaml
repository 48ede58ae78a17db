# Finds and names the signs in street scenes. See docs/detection.md.
task: detection
dataset: gtsdb
