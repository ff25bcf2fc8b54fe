"""Files, mock servers and tiny text models for the tests of the loaders."""

import io
import zipfile
from types import SimpleNamespace

import pytest
import requests
import torch

TOY = {
    "edges.csv": "graph,source,target,weight\n007,a,b,0.5\n007,b,c,2\n7,x,y,1.25\n",
    "nodes.csv": (
        "graph,node,size,colour\n007,a,1.5,red\n007,b,-2,NB\n007,c,0.25,red\n"
        "7,x,3,vért\n7,y,4,red\nlone,1000000000000,5,\n"
    ),
    "labels.csv": (
        "graph,label,annotator\n007,NB,ann\n007,NB,bo\n007,+1,cy\n7,négatif,ann\n7,Nine,bo\n"
    ),
    "truth.csv": "graph,label\n7,Nine\n",
    "splits.csv": "graph,split\n007,train\n7,test\n",
}
WORDS = ["the", "film", "is", "good", "bad", "very", "not", "a", "##s", "##ly", ",", '"']


def write(folder, files):
    """Write texts or bytes under their names, leaving out those that are None."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(files, prefix=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(prefix + name, content)
    return buffer.getvalue()


def edge_list(graphs):
    return sorted(map(tuple, graphs.edge_index().T.tolist()))


def content(data):
    """Everything of a data set that training sees, as plain values."""
    tensors = (*vars(data.graphs).values(), data.y, data.candidates, data.splits)
    plain = [None if tensor is None else tensor.tolist() for tensor in tensors]
    return [*plain, data.ids, data.class_names, data.node_names]


@pytest.fixture
def web(tmp_path, monkeypatch):
    """An empty cache, no mirror, and an internet that serves only the URLs put in this dict."""
    pages, real = {}, requests.get

    def get(url, **options):
        if url.startswith("http://127.0.0.1:"):
            return real(url, **options)
        if url not in pages:
            raise requests.ConnectionError("no route to host")
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(pages[url])
        return response

    monkeypatch.setattr(requests, "get", get)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=id))  # between retries
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GPCD_DATA", str(tmp_path / "cache"))
    monkeypatch.delenv("GPCD_MIRROR", raising=False)
    return pages


@pytest.fixture(scope="session")
def text_models(tmp_path_factory):
    """`parser` and `embedder` arguments: an untrained spaCy parser and BERT, 8 wide and 10 long."""
    spacy, transformers = pytest.importorskip("spacy"), pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("models")
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    small = {"hidden_width": 4, "tok2vec": {"width": 8, "depth": 1, "embed_size": 16}}
    nlp.add_pipe("parser", config={"model": small, "min_action_freq": 1})
    tree = {"heads": [1, 2, 2, 2], "deps": ["det", "nsubj", "ROOT", "acomp"]}
    example = spacy.training.Example.from_dict(nlp.make_doc("the film is good"), tree)
    nlp.initialize(lambda: [example])
    nlp.to_disk(folder / "parser")

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    write(folder / "bert", {"vocab.txt": "\n".join(vocabulary)})
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=10,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder / "bert")
    return {"parser": str(folder / "parser"), "embedder": str(folder / "bert")}
