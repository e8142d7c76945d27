"""Reads a PDF and an image with Mistral's client and with LiteLLM: clients.py URL PDF IMAGE."""

import base64
import json
import sys
from pathlib import Path

import litellm
from mistralai.client import Mistral, errors

base, pdf, image = sys.argv[1].rstrip("/"), *map(Path, sys.argv[2:])
client, model = Mistral(api_key="any", server_url=base), "mistral-ocr-latest"


def inline(path, field, kind):
    return {
        "type": field,
        field: f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}",
    }


def status_of(call, **arguments):
    try:
        call(**arguments)
    except errors.MistralError as error:
        return error.status_code


documents = {
    "pdf": inline(pdf, "document_url", "application/pdf"),
    "image": inline(image, "image_url", "image/png"),
}
answers = {
    f"mistral {k}": client.ocr.process(model=model, document=v) for k, v in documents.items()
}
for name, document in documents.items():
    answers[f"litellm {name}"] = litellm.ocr(
        model=f"mistral/{model}", document=document, api_key="any", api_base=f"{base}/v1"
    )

sent = client.files.upload(file={"file_name": pdf.name, "content": pdf.read_bytes()}, purpose="ocr")
by_url = {"type": "document_url", "document_url": client.files.get_signed_url(file_id=sent.id).url}
answers["url"] = client.ocr.process(
    model=model, document=by_url, confidence_scores_granularity="block"
)
answers["id"] = client.ocr.process(model=model, document={"file_id": sent.id}, pages=[1])
[listed], size = client.files.list().data, client.files.retrieve(file_id=sent.id).size_bytes
is_same = client.files.download(file_id=sent.id).read() == pdf.read_bytes()
client.files.delete(file_id=sent.id)

printed = {name: [page.model_dump() for page in answer.pages] for name, answer in answers.items()}
printed["file"] = listed.filename, size, is_same
printed["errors"] = [
    status_of(client.files.retrieve, file_id=sent.id),
    status_of(client.ocr.process, model=model, document=by_url, document_annotation_prompt="Sum."),
]
print(json.dumps(printed))
