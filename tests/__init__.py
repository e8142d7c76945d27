import os

# Tests and benchmarks load ONNX Runtime outside a worker too, and none may reach another host.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
