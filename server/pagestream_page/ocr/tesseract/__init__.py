"""Runs Tesseract's trained models on ONNX Runtime, without Tesseract."""
