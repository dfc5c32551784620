"""Convert a dense Granite 4 checkpoint to an 8-bit GGUF file, without torch: granite_gguf.py FOLDER FILE."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes
import numpy
from safetensors import deserialize

# The checkpoint calls itself a hybrid of experts, but has attention layers only, which is llama.cpp's "granite".
ARCHITECTURE = gguf.MODEL_ARCH.GRANITE
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0

# GGUFWriter's add_... method, and the field of config.json that it takes.
HYPERPARAMETERS = {
    "attention_scale": "attention_multiplier",
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "embedding_scale": "embedding_multiplier",
    "feed_forward_length": "shared_intermediate_size",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
    "logit_scale": "logits_scaling",
    "residual_scale": "residual_multiplier",
    "rope_freq_base": "rope_theta",
    "vocab_size": "vocab_size",
}


def write_vocabulary(writer, folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(ids, key=ids.get)

    def kind(text):
        if text not in added:
            return gguf.TokenType.NORMAL
        return gguf.TokenType.CONTROL if added[text]["special"] else gguf.TokenType.USER_DEFINED

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(tokens)
    writer.add_token_types([kind(text) for text in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_rotary_halves(matrix, head_size):
    """transformers rotates row i of a head with row i + head_size / 2; llama.cpp rotates neighbours."""
    within_head = numpy.arange(head_size).reshape(2, -1).T.ravel()
    return matrix[(numpy.arange(0, len(matrix), head_size)[:, None] + within_head).ravel()]


def read_tensors(folder, head_size):
    """Yield the checkpoint's tensors, under the names that a Llama checkpoint would give them."""
    for name, stored in sorted(deserialize((folder / "model.safetensors").read_bytes())):
        tensor = numpy.frombuffer(stored["data"], ml_dtypes.bfloat16).reshape(stored["shape"]).astype("float32")
        if "shared_mlp.input_linear" in name:
            middle = len(tensor) // 2
            yield name.replace("shared_mlp.input_linear", "mlp.gate_proj"), tensor[:middle]
            yield name.replace("shared_mlp.input_linear", "mlp.up_proj"), tensor[middle:]
        elif "q_proj" in name or "k_proj" in name:
            yield name, interleave_rotary_halves(tensor, head_size)
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), tensor


def convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[ARCHITECTURE])
    for method, field in HYPERPARAMETERS.items():
        getattr(writer, f"add_{method}")(config[field])
    writer.add_rope_dimension_count(head_size)
    write_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(ARCHITECTURE, config["num_hidden_layers"])
    for source_name, tensor in read_tensors(folder, head_size):
        name = names.get_name(source_name, try_suffixes=[".weight"])
        if tensor.ndim == 2:
            writer.add_tensor(name, gguf.quantize(tensor, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, tensor)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
