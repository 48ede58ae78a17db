"""Who multiplies the matrices: BLAS, the integer kernel or PyTorch."""
