"""Only the names that an ELMClassifier pickled by elmsign 0.1 refers to."""
