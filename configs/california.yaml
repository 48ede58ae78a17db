# Regression of California's house values, with the defaults. See docs/library.md.
dataset: california
task: regression
validation: loo
