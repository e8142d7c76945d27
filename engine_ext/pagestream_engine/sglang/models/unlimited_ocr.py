from sglang.srt.models.unlimited_ocr_v2 import UnlimitedOCRV2ForCausalLM

EntryClass = [UnlimitedOCRV2ForCausalLM]
