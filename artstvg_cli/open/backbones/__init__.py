"""The frozen models of the `open` preset, run straight from their weight files.

transformers takes longer to import than a cached search takes, and cannot run a layer on part of a
picture. The tests hold each model here to its counterpart there.
"""
