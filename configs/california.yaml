# Regression of California's house values, with the defaults.
dataset: california
task: regression
