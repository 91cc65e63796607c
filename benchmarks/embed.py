"""Embed banking77 with all-MiniLM-L6-v2, for benchmarks.text. The product itself downloads no model.

Run it in an environment of its own: pip install onnxruntime "tokenizers<1" huggingface_hub
python benchmarks/embed.py FOLDER/data/banking77.csv.gz banking77.npy
"""

import csv
import gzip
import sys

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL, AT_A_TIME = "Xenova/all-MiniLM-L6-v2", 64


def embed(texts: list[str]) -> np.ndarray:
    """The mean of the tokens' vectors, scaled to length 1."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    order, parts = np.argsort([len(text) for text in texts]), []  # texts of like length need little padding
    for start in range(0, len(texts), AT_A_TIME):
        encoded = tokenizer.encode_batch([texts[row] for row in order[start : start + AT_A_TIME]])
        ids, mask = np.array([one.ids for one in encoded]), np.array([one.attention_mask for one in encoded])
        tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        parts.append((tokens * mask[..., None]).sum(axis=1))
    vectors = np.concatenate(parts)[np.argsort(order)]
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


if __name__ == "__main__":
    with gzip.open(sys.argv[1], "rt", encoding="utf-8", newline="") as file:
        np.save(sys.argv[2], embed([row["text"] for row in csv.DictReader(file)]))
