# Finds and names the signs in street scenes. See docs/how/detection.md.
task: detection
dataset: gtsdb
