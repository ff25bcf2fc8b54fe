import sys
from pathlib import Path

import networkx as nx
import pytest
import torch
from data_files import WORDS, edge_list, zipped

from gpcd.data.text import parser, pipeline
from gpcd.data.text.embedder import WordEmbedder, embedding_on
from gpcd.errors import UserError

pytestmark = pytest.mark.usefixtures("web")
TEXTS = ["the films is  very good, not bad", "bad", "a good film", "not a film"]


def test_each_text_is_one_tree_of_its_tokens(text_models):
    built = pipeline.sentence_graphs("toy", TEXTS, **text_models)
    assert built.graphs.sizes.tolist() == [8, 1, 3, 3]
    assert built.node_names[:9] == ["the", "films", "is", "very", "good", ",", "not", "bad", "bad"]
    for index, size in enumerate(built.graphs.sizes.tolist()):
        edges = edge_list(built.graphs.slice(index, index + 1))
        assert len(edges) == 2 * (size - 1)
        assert size == 1 or nx.is_tree(nx.Graph(edges))


def test_a_word_is_the_mean_of_its_pieces_and_a_long_sentence_is_cut(text_models):
    from transformers import AutoModel

    def hidden(*pieces):
        ids = torch.tensor([[2, *(5 + WORDS.index(piece) for piece in pieces), 3]])
        return AutoModel.from_pretrained(text_models["embedder"])(ids).last_hidden_state[0, 1:-1]

    words = [["The", "films", "\x00"], ["very"] * 8 + ["bad"]]
    heads = [[0, 0, 0], [0] * 9]
    x = pipeline.parsed_graphs(words, heads, text_models["embedder"]).graphs.x
    short = hidden("the", "film", "##s")
    expected = [short[:1], short[1:].mean(0, True), torch.zeros(1, 8), hidden(*["very"] * 8)]
    torch.testing.assert_close(x, torch.cat([*expected, hidden("bad")]))


def test_a_batch_in_parts_has_the_vectors_of_the_whole(text_models, monkeypatch):
    embedder = WordEmbedder(text_models["embedder"])
    (batch,) = embedder.batches([["a", word] for word in ("good", "bad", "film", "very", "not")])
    whole = embedder.embed(batch)
    monkeypatch.setattr("gpcd.data.text.embedder._PIECES_ON_A_CPU", 8)
    torch.testing.assert_close(embedder.embed(batch), whole)


def test_an_interrupted_build_resumes(text_models, monkeypatch):
    expected = pipeline.sentence_graphs("whole", TEXTS, **text_models).graphs
    embed, calls = WordEmbedder.embed, []

    def fail_once(self, batch):
        calls.append(batch)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return embed(self, batch)

    monkeypatch.setattr(WordEmbedder, "embed", fail_once)
    with pytest.raises(KeyboardInterrupt):
        pipeline.sentence_graphs("cut", TEXTS, **text_models)
    monkeypatch.delattr(pipeline, "parse")
    resumed = pipeline.sentence_graphs("cut", TEXTS, **text_models).graphs
    assert calls[2] == calls[1] and calls.count(calls[0]) == 1
    assert torch.equal(resumed.x, expected.x) and edge_list(resumed) == edge_list(expected)


def test_a_finished_cache_needs_neither_library(text_models, monkeypatch):
    expected = pipeline.sentence_graphs("toy", TEXTS, **text_models)
    for name in ("spacy", "transformers"):
        monkeypatch.setitem(sys.modules, name, None)
    assert pipeline.sentence_graphs("toy", TEXTS, **text_models).node_names == expected.node_names
    with pytest.raises(UserError, match=r"pip install.*\[text\]"):
        pipeline.sentence_graphs("toy", ["new"], **text_models)


def test_a_missing_parser_is_fetched_and_shares_the_cache(text_models, web):
    folder = Path(text_models["parser"])
    files = {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }
    web[parser.parser_wheel("xx_toy_sm").url] = zipped(files, "xx_toy_sm/xx_toy_sm-3.8.0/")
    fetched = pipeline.sentence_graphs("toy", TEXTS, "xx_toy_sm", text_models["embedder"])
    assert fetched.source == pipeline.sentence_graphs("toy", TEXTS, **text_models).source


def test_the_default_parser_is_pinned(web, monkeypatch):
    monkeypatch.setattr(parser, "local_parser", lambda name: None)
    web[parser.parser_wheel(parser.DEFAULT_PARSER).url] = zipped({"other": "model"})
    with pytest.raises(UserError, match="not 1932429db727"):
        parser.find_parser(parser.DEFAULT_PARSER)


@pytest.mark.parametrize("key", ["parser", "embedder"])
def test_a_folder_without_a_model(text_models, tmp_path, key):
    with pytest.raises(UserError, match=rf"dataset\.{key} to"):
        pipeline.sentence_graphs("toy", TEXTS, **{**text_models, key: str(tmp_path)})


def test_an_empty_text(text_models):
    with pytest.raises(UserError, match="Text 2 of toy is empty"):
        pipeline.sentence_graphs("toy", ["good", " "], **text_models)


def test_the_device_and_a_home_folder_are_respected(text_models, monkeypatch):
    folder = Path(text_models["embedder"])
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(folder.parent))
    with embedding_on("cuda:99"), pytest.raises(UserError, match="cuda:99 is not available"):
        pipeline.parsed_graphs([["the", "a"]], [[0, 0]], f"~/{folder.name}")
    with embedding_on("cpu"):
        built = pipeline.parsed_graphs([["the", "a"]], [[0, 0]], f"~/{folder.name}")
    assert built.graphs.x.shape == (2, 8)
