# The ELM beside the two baselines of GTSRB's own paper, on the same HOG features.
# The forest is scikit-learn's, with 100 trees. `--set features=hog2` runs one set of features.
dataset: gtsrb-hog
hidden: 9000
activation: sigmoid
C: auto
precision: auto
grid:
  - features: [hog1, hog2, hog3]
    method: [elm, lda]
  - features: [hog2]
    method: [forest]
labels: {elm: ELM, lda: LDA, forest: Random forest, features=hog1: HOG 1, features=hog2: HOG 2, features=hog3: HOG 3}
published:
  LDA, official HOG 1 (Stallkamp et al., 2012): 93.18%
  LDA, official HOG 2 (Stallkamp et al., 2012): 95.68%
  LDA, official HOG 3 (Stallkamp et al., 2012): 92.34%
  Random forest, official HOG 2 (Stallkamp et al., 2012): 96.14%
  ELM, half of official HOG 1 (JayYangSS): 91.94%
