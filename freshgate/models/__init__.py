"""The small models that run in process on ONNX Runtime."""
