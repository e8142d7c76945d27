"""Unlimited-OCR-2 on SGLang.

SGLang's internals are used in `launch` and `engine` (the tokenizer's process), `scheduler` and
`parking` (the scheduler's), and `cpu`. The other modules import nothing from SGLang.
"""

# Set by `launch`. Without it both plugins do nothing, so other users of SGLang are unaffected.
DEVICE_VARIABLE = "PAGESTREAM_SGLANG_DEVICE"
