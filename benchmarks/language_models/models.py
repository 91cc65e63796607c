"""Two real models classify some intents of banking77, and their logs are written as they come.

It runs in an environment of its own, with requirements.txt, and imports nothing of the monitor:

    python benchmarks/language_models/models.py banking77.csv.gz FOLDER
"""

import csv
import gzip
import json
import random
import sys
from pathlib import Path

import torch
import transformers

ENCODER, LANGUAGE_MODEL = "sentence-transformers/all-MiniLM-L6-v2", "google/flan-t5-base"
EVERY, TRAINING_ROWS, EPOCHS, BATCH, TOP = 8, 200, 12, 16, 10


def questions(path):
    """Of every eighth intent, in a random order."""
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    classes = sorted({row["label"] for row in rows}, key=str.lower)[::EVERY]
    rows = [row for row in rows if row["label"] in classes]
    random.Random(0).shuffle(rows)
    return rows, classes


def batches(rows):
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))


def pipeline_log(training, rows, classes):
    """A request holds several texts, and its response is what the pipeline returned."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ENCODER, id2label=dict(enumerate(classes)))
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=2e-4)
    for batch in batches(training * EPOCHS):
        inputs = tokenizer([row["text"] for row in batch], padding=True, return_tensors="pt")
        model(**inputs, labels=torch.tensor([classes.index(row["label"]) for row in batch])).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    classify = transformers.pipeline("text-classification", model=model.eval(), tokenizer=tokenizer, top_k=None)
    for number, batch in enumerate(batches(rows)):
        texts, labels = [row["text"] for row in batch], [row["label"] for row in batch]
        yield {"id": f"r{number}", "inputs": texts, "outputs": classify(texts), "label": labels}


def chat_log(rows, classes):
    """The model writes freely. Its tokens and their log-probabilities are put in a chat API's envelope."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(LANGUAGE_MODEL)
    task = "What is this bank customer asking about? Options: " + ", ".join(name.replace("_", " ") for name in classes)

    def entry(token, logprobs):
        text = tokenizer.convert_ids_to_tokens(token).replace("▁", " ")
        return {"token": text, "logprob": logprobs[token].item()}

    for number, batch in enumerate(batches(rows)):
        inputs = tokenizer([f"{row['text']}\n\n{task}" for row in batch], padding=True, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=16, output_logits=True, return_dict_in_generate=True)
        steps = torch.stack(written.logits, dim=1).log_softmax(dim=2)
        for at, (row, tokens) in enumerate(zip(batch, written.sequences[:, 1:].tolist(), strict=True)):
            content = [
                entry(token, own) | {"top_logprobs": [entry(top, own) for top in own.topk(TOP).indices.tolist()]}
                for token, own in zip(tokens, steps[at], strict=True)
                if token not in (tokenizer.pad_token_id, tokenizer.eos_token_id)
            ]
            message = {"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)}
            choice = {"index": 0, "message": message, "logprobs": {"content": content}}
            yield {
                "request": {
                    "messages": [{"role": "system", "content": task}, {"role": "user", "content": row["text"]}]
                },
                "response": {"id": f"chat-{number}-{at}", "model": LANGUAGE_MODEL, "choices": [choice]},
                "label": row["label"],
            }


def main(data, folder):
    torch.manual_seed(0)
    rows, classes = questions(data)
    training, rest = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "classes.json").write_text(json.dumps(classes))
    for name, log in (("pipeline", pipeline_log(training, rest, classes)), ("chat", chat_log(rest, classes))):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(message) + "\n" for message in log))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
