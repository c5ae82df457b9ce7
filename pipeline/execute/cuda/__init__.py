"""Codecs and copies that run on a CUDA device. They give the very bytes that the host would."""
