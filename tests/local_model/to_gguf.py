"""Make the GGUF file that the tests in this folder serve. Needs `gguf` and `huggingface_hub`.

python tests/local_model/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2.gguf
"""

import argparse
import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download


def add_shape(writer, config):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config, tokenizer, chat_template):
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in vocabulary]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def read_tensors(path):
    """A safetensors file is the header's length in 8 bytes, the header as JSON, and the tensors."""
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    header.pop("__metadata__", None)
    for key, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{key} is {entry['dtype']}, and only BF16 is supported.")
        first, end = entry["data_offsets"]
        yield key, np.asarray(raw[start + first : start + end]).view(np.uint16).reshape(entry["shape"])


def add_tensors(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in read_tensors(path):
        if heads := rotated.get(key.split(".")[-2]):
            # Hugging Face's rotary embedding pairs the two halves of a head; llama.cpp pairs neighbours.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(key, try_suffixes=(".weight",))
        values = (tensor.astype(np.uint32) << 16).view(np.float32)
        if tensor.ndim == 1:  # norms must be float32
            writer.add_tensor(name, values)
        else:
            eight_bits = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(values, eight_bits), raw_dtype=eight_bits)


def main():
    parser = argparse.ArgumentParser(description="Convert a Llama-type model on Hugging Face to 8-bit GGUF.")
    parser.add_argument("repository")
    parser.add_argument("output")
    arguments = parser.parse_args()

    def download(name):
        return Path(hf_hub_download(arguments.repository, name))

    config, tokenizer, tokenizer_config = (
        json.loads(download(f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(arguments.output, "llama")
    writer.add_name(arguments.repository.rpartition("/")[2])
    add_shape(writer, config)
    add_tokenizer(writer, config, tokenizer, tokenizer_config["chat_template"])
    add_tensors(writer, config, download("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
