"""Runs Unlimited-OCR (v1) and Unlimited-OCR-2 (v2) on SGLang.

SGLang's internals are used in `launch`, `engine`, `model_inputs` and `handoff` (the tokenizer's
process), in the package `scheduler` (the scheduler's), and in `hooks`, `models` and `cpu`. The
other modules import none of them.
"""

# Set by `launch`. Without it both plugins do nothing, so other users of SGLang are unaffected.
DEVICE_VARIABLE = "PAGESTREAM_SGLANG_DEVICE"
