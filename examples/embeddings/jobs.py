"""Embeds the texts that PHP sends one by one, 32 at a time."""

from dataclasses import dataclass

from sentence_transformers import SentenceTransformer

from pyresque import job

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")


@dataclass
class Text:
    text: str


@job(r"App\Embed", batch=32, linger=0.005, reply=True)
def embed(items: list[Text]) -> list[list[float]]:
    return model.encode([item.text for item in items], show_progress_bar=False).tolist()
