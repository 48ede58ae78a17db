"""Scenes to boxes: linear templates propose, an aligner tightens, and receptive fields verify."""
