"""Tensor descriptions, and ONNX Runtime as the emulator, references and a backend use it."""
