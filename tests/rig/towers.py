"""Small vision towers. SGLang hard-codes the sizes of the real ones."""


def small_sam():
    from sglang.srt.models.deepseek_ocr import _build_sam

    return _build_sam(32, 1, 1, [])


def small_clip():
    from sglang.srt.models.deepseek_ocr import VitModel, vit_model_cfg

    return VitModel(cfg=vit_model_cfg | {"num_layers": 1, "ffn_hidden_size": 64})
