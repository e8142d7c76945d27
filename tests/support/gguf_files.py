"""Converts granite-docling and SmolLM2 for llama.cpp, since its conda package has no converter."""

import json

import gguf
from filelock import FileLock
from safetensors.torch import load_file

from pagestream_engine import catalog
from tests.support.processes import ROOT

FOLDER = ROOT / ".cache/gguf"
# llama.cpp writes the prompt's image marker itself, so the template sees only text.
_TEMPLATE = (
    "{% for m in messages %}<|start_of_role|>{{ m['role'] }}<|end_of_role|>{{ m['content'] }}"
    "<|end_of_text|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start_of_role|>assistant<|end_of_role|>{% endif %}"
)


def _write(writer, architecture, layers, tensors):
    names = gguf.get_tensor_name_map(architecture, layers)
    for name, tensor in tensors.items():
        array = (tensor.half() if tensor.ndim == 2 else tensor.float()).numpy()
        if "position_embedding" in name:
            array = tensor.float().numpy()
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer, source, config, kind):
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(kind)
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in added else kinds.NORMAL for t in tokens])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if kind == "granite-docling":
        writer.add_chat_template(_TEMPLATE)


def _text(path, source, config, weights, kind="granite-docling"):
    writer = gguf.GGUFWriter(path, "llama")
    size = config["hidden_size"] // config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, source, config, kind)
    tensors = {}
    for name, tensor in weights.items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring pairs, and Transformers the two halves of a head.
            tensor = tensor.unflatten(0, (-1, 2, size // 2)).transpose(1, 2).flatten(0, 2)
        if ".text_model." in name or kind == "smollm":
            tensors[name.replace("text_model.", "")] = tensor
    _write(writer, gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"], tensors)


def _vision(path, source, whole, weights):
    writer, config = gguf.GGUFWriter(path, "clip"), whole["vision_config"]
    images = json.loads((source / "preprocessor_config.json").read_text())
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(whole["text_config"]["hidden_size"])
    writer.add_vision_projector_scale_factor(whole["scale_factor"])
    writer.add_vision_image_size(config["image_size"])
    writer.add_vision_patch_size(config["patch_size"])
    writer.add_vision_embedding_length(config["hidden_size"])
    writer.add_vision_feed_forward_length(config["intermediate_size"])
    writer.add_vision_block_count(config["num_hidden_layers"])
    writer.add_vision_head_count(config["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(config["layer_norm_eps"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(images["image_mean"])
    writer.add_vision_image_std(images["image_std"])
    writer.add_vision_preproc_image_size(images["size"]["longest_edge"])
    tensors = {n: t for n, t in weights.items() if ".vision_model." in n or ".connector." in n}
    _write(writer, gguf.MODEL_ARCH.MMPROJ, config["num_hidden_layers"], tensors)


def smollm(model):
    """The path of one of SmolLM2's instruction models."""
    path = FOLDER / f"{model.rpartition('/')[2]}.gguf"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not path.exists():
            source = catalog.fetch(
                model, ["config.json", "tokenizer.json", "model.safetensors"], False
            )
            config = json.loads((source / "config.json").read_text())
            weights = load_file(source / "model.safetensors")
            _text(partial := path.with_suffix(".part"), source, config, weights, "smollm")
            partial.rename(path)
    return path


def granite_docling():
    """The paths of the language model and of its vision projector."""
    text, vision = FOLDER / "granite-docling.gguf", FOLDER / "mmproj.gguf"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not vision.exists():
            source = catalog.fetch(catalog.CPU_MODEL, ["*.json", "*.safetensors"], False)
            config, weights = catalog.read_config(source), load_file(source / "model.safetensors")
            _text(text, source, config["text_config"], weights)
            _vision(partial := vision.with_suffix(".part"), source, config, weights)
            partial.rename(vision)
    return text, vision
