# Finds the signs of other countries' roads too, and says which it does not know.
# It learns from GTSRB, which overlaps GTSDB's test scenes. See docs/how/detection.md.
task: detection
dataset: gtsdb
crops: [gtsrb-images, belgium, drawn]
