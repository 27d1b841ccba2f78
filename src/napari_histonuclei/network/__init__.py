"""The shipped ONNX network and its runner."""
