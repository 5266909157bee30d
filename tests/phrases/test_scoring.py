import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from tokenizers import Tokenizer
from transformers import SiglipTextConfig, SiglipTextModel

from hoiedge.bundles.hub import HubFile
from hoiedge.phrases.bank import Contest
from hoiedge.phrases.text_encoder import embed_texts
from hoiedge_export.starter.siglip import TEXT


@pytest.mark.parametrize("seed", range(5))
def test_a_margin_is_the_logit_less_the_log_sum_of_the_rivals_that_count(seed):
    rng = np.random.default_rng(seed)
    own, rivals, embeddings = (rng.normal(0, 4, size) for size in ((3, 9), (20, 9), (5, 8)))
    counted = rng.random((3, 20)) < 0.7
    extended = np.column_stack([embeddings, np.ones(5)])
    expected = [
        [row @ own[k] - logsumexp(rivals[counted[k]] @ row) for k in range(3)] for row in extended
    ]
    assert Contest(own, rivals, counted).margins(embeddings) == pytest.approx(
        np.array(expected), abs=1e-3
    )


def test_the_text_tower_matches_transformers_and_sees_a_text_once(monkeypatch):
    texts = [
        "A photo of a person sealing a box!",
        f"café number {np.random.default_rng().random()}",
    ]
    ours = embed_texts(TEXT, texts)

    tensors = HubFile(TEXT.repository, TEXT.revision, TEXT.sha256, TEXT.parts).tensors()
    tower = SiglipTextModel(SiglipTextConfig()).eval()
    names = {key: f"text_model.{key.removeprefix('text_model.')}" for key in tower.state_dict()}
    tower.load_state_dict({key: torch.from_numpy(tensors[name]) for key, name in names.items()})
    tokenizer = Tokenizer.from_pretrained(TEXT.repository, TEXT.revision)
    tokenizer.enable_padding(length=64, pad_id=1)
    with torch.no_grad():
        theirs = tower(torch.tensor([found.ids for found in tokenizer.encode_batch(texts)]))
    assert ours == pytest.approx(
        torch.nn.functional.normalize(theirs.pooler_output).numpy(), abs=1e-4
    )

    monkeypatch.delattr(HubFile, "fetch")
    assert (embed_texts(TEXT, texts[::-1]) == ours[::-1]).all()
