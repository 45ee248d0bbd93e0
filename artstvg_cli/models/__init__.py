"""The frozen public models: a protocol for each role, and an adapter for each model.

OWL-ViT and SigLIP run straight from their weight files. transformers takes longer to import than a
cached search takes, and cannot run a layer on part of a picture. The tests compare each of them
with its counterpart there.
"""
