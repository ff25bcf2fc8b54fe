"""Damaged and odd inputs for every reader: `python tests/fuzz_readers.py CPU_SECONDS [FIRST_SEED]`.

Each must give a valid data set or a `UserError`. The seeds of those that do not are printed.
"""

import faulthandler
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path

import pandas as pd
import torch
from data_files import TOY, write, zipped

from gpcd.data import load_files, load_node_files, read_new_graphs
from gpcd.data.files.conllu import read_conllu
from gpcd.data.files.report import describe_reading
from gpcd.data.reading.folders import File
from gpcd.errors import UserError

EDGES = {"edges.csv": "graph,source,target,kind,v\n1,0,1,p,1.5\n2,0,1,q,2\n3,1,,,\n"}
ATOM = "    {}.0000    0.0000    0.0000 {}   0  0\n"
RECORD = (
    "name\n\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n"
    + ATOM.format(0, "C")
    + ATOM.format(1, "O")
    + "  1  2  1  0\nM  END\n> <label>\n{}\n\n$$$$\n"
)
RESULT = [{"from_name": "k", "value": {"choices": ["a", "b"]}}]
TASK = {"id": 1, "data": {"graph": 1}, "annotations": [{"completed_by": 1, "result": RESULT}]}
PRODIGY = [{"id": 1, "label": "a", "answer": a, "_annotator_id": a} for a in ("accept", "reject")]
LABELS = [
    "graph,Ann,Bo,truth,split,group\n1,a,a|b,a,train,g\n2,b,NA,,val,g\n3,,b,b,test,\n",
    "graph,cat,dog\n1,1,0\n2,0,1\n3,1,1\n",
    '"","graph","a","b"\n"1",1,0,NA\n"2",2,1,1\n',
    "id,label,Comments\n1,a#b,\n2,b,\n3,\"['a']\",\n",
    "WorkerId,AssignmentStatus,Input.graph,Answer.k\nw,Approved,1,a\nv,Rejected,1,b\nv,,2,b\n",
]
INPUTS = [
    TOY,
    TOY | {"reviewed.csv": "graph,label\n7,NB\n", "graphs.csv": "graph;v\n7;1,5\n007;2\nlone;3\n"},
    *(EDGES | {"labels.csv": labels} for labels in LABELS),
    EDGES | {"labels.json": json.dumps([TASK])},
    EDGES | {"labels.jsonl": '{"id": 1, "label": ["a"]}\n{"id": 2, "label": ["b", "a"]}\n'},
    {"graphs.csv": 'graph,v,w,label\n1,0.5,"[1, 2]",a\n2,1,"[3, 4]",b\n3,2,"[5, 6]",a\n'},
    {"m.csv": "smiles,label,annotator\nC[C@H](N)O,a,p\n[Na+].c1ccccc1[O-],b,p\n[2H]/C=C/F,b,q\n"},
    {"m.tsv": "id\tsmiles\tp\tq\nx\tCCO\ta\ta\ny\tC1CC1\tb\ta\n", "truth.csv": "graph,label\nx,a"},
    {"t.csv": 'a,b,text,label\n0.5,1,x,"[1, 0]"\n2,0,y,"[0, 1]"\n1,3,z,"[0, 1]"\nTotal,4,,\n'},
    EDGES | {"labels.jsonl": "".join(json.dumps(line) + "\n" for line in PRODIGY)},
    EDGES | {"labels.json": json.dumps([{"id": 1, "label": ["a", "b"], "annotator": ["p", "q"]}])},
    EDGES | {"labels.csv": 'Input.graph,Answer.taskAnswers\n1,"[{""k"":{""a"":true,""b"":true}}]"'},
    {"edges.txt": "# c\n0 1 2\n1 2 1\n", "labels.csv": "node,label\n0,a\n1,b\n"},
    {"g.gml": 'graph [node [id 0 class "a"] node [id 1 class "b"] edge [source 0 target 1]]'},
    {"m.sdf": RECORD.format("a") + RECORD.replace(" O ", " N ").format("b")},
    {
        "meta.yaml": "edge_data:\n- {file_name: e.csv, src_id_field: u}\nnode_data:\n"
        "- file_name: n.csv\ngraph_data: {file_name: g.csv}\n",
        "e.csv": "graph_id,u,dst_id\n0,0,1\n1,0,0\n",
        "n.csv": 'graph_id,node_id,feat\n0,0,"1,2"\n0,1,"3,4"\n1,0,"5,6"\n',
        "g.csv": "graph_id,label\n0,0\n1,1\n",
    },
    {
        "T_A.txt": "1, 2\n2, 1\n3, 4\n",
        "T_graph_indicator.txt": "1\n1\n3\n3\n",
        "T_graph_labels.txt": "1\n2\n-1\n",
        "T_node_labels.txt": "1\n2\n1\n2\n",
        "T_node_attributes.txt": "0.5, 1\n1, 2\n2, 3\n3, 4\n",
        "T_edge_labels.txt": "0\n0\n1\n",
    },
    {
        "edges.csv": "source,target,weight\na,b,1\nb,c,2\n",
        "nodes.csv": "node,v,k\na,1,p\nb,2,q\nc,3,p\n",
        "labels.csv": "node,label,split\na,x,train\nb,y,test\n",
    },
    {"t.conllu": "# sent_id = s\n1\tA\t_\t_\t_\t_\t2\t_\t_\t_\n2\tB\t_\t_\t_\t_\t0\t_\t_\t_\n"},
]
WORDS = """
NA nan 1e999 1,5 1.000 1.0 007 -1 #N/A true null [] {} 99999999999999999999
graph node source target weight label candidates annotator truth split group
smiles id index x worker task [H] [Fe+9] [CH3:1] [*] -> C1 %99
"""
PIECES = [*"\",;\t|\n\r\0\ufeff '.-#[]{}()=@*&:%01Cé²", *WORDS.split(), ""]
OPTIONS = {
    "invalid": ["skip"],
    "directed": [True],
    "repeated_edges": ["sum"],
    "decimal": ["comma", "point"],
    "layout": ["classes", "annotators"],
    "salts": ["strip"],
    "targets": ["all", ["ann", "bo"]],
    "multilabel": [True],
    "repeated_votes": ["last"],
    "use": [["v"]],
    "missing": [["NA"], ["a", "1"]],
    "classes": [["a", "b"], ["0", "1"]],
    "ignore": [["weight"], ["label"], ["graph"], ["v"]],
    "categorical": [["v"], ["size"]],
    "edge_features": [["kind", "v"], ["weight"], ["source"]],
    "columns": [{"label": "truth"}, {"truth": "label"}, {"graph": "label"}, {"source": "target"}],
}


def damaged(text, rng):
    """With a cell, a line or a few characters replaced, doubled, moved or dropped."""
    parts = re.split(rng.choice([r"([,;\t\n\" ])", r"(?<=\n)", r"(?<=.)"]), text)
    one, other = rng.randrange(len(parts)), rng.randrange(len(parts))
    choices = [
        rng.choice(PIECES),
        parts[one] + rng.choice(PIECES),
        parts[other],
        parts[one] * 2,
        "",
    ]
    parts[one] = rng.choice(choices)
    return "".join(parts[: other + 1] if rng.random() < 0.05 else parts)


@cache
def binary(text, method):
    buffer = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(text)), method)(buffer, index=False)
    return buffer.getvalue()


def random_files(rng):
    clean = rng.choice(INPUTS)
    files, name = dict(clean), rng.choice(list(clean))
    for _ in range(rng.choice([0, 1, 1, 2, 3, 6])):
        other = rng.choice(list(files))
        files[other] = damaged(files[other], rng)
    form, content = rng.random(), files.pop(name).encode(rng.choice(["utf-8"] * 9 + ["utf-16"]))
    if form < 0.03 and name.endswith(".csv"):
        name, content = f"{name}.gz", gzip.compress(content)
    elif form < 0.06 and name.endswith(".csv"):
        content = binary(clean[name], rng.choice(["to_excel", "to_parquet"]))
    elif form < 0.09:
        name, content, files = "all.zip", zipped(files | {name: content}), {}
    if form < 0.15 and rng.random() < 0.5 and content:
        at = rng.randrange(len(content))
        content = content[:at] + rng.randbytes(1) + content[at + 1 :]
    return files | {name: content}


def check(data):
    graphs = data.graphs
    source, target = graphs.edge_index()
    assert torch.equal(graphs.graph_of_node[source], graphs.graph_of_node[target])
    assert all(part is None or part.isfinite().all() for part in vars(graphs).values())
    assert len(set(data.ids)) == len(data) and all(data.ids) and all(data.class_names)
    assert graphs.graph_x is None or len(graphs.graph_x) == len(data)
    assert graphs.edge_attr is None or len(graphs.edge_attr) == len(source)
    describe_reading(data)


def attempt(seed, folder):
    """Whether the input of this seed was read. Anything but a `UserError` is raised."""
    rng = random.Random(seed)
    files = random_files(rng)
    options = {key: rng.choice(v) for key, v in OPTIONS.items() if rng.random() < 0.025}
    options |= {"invalid": "skip"} if rng.random() < 0.4 else {}
    if "kind,v" in str(files):  # further columns of edges need a role
        options = {rng.choice(["ignore", "ignore", "edge_features"]): ["kind", "v"]} | options
    path = write(folder, files) / ("all.zip" if "all.zip" in files else "")
    try:
        with warnings.catch_warnings(action="ignore"):
            if "t.conllu" in files:
                return bool(read_conllu(File(path / "t.conllu")))
            if "node,v" in str(files) or files.keys() & {"edges.txt", "g.gml"}:
                return bool(load_node_files(path))
            check(data := load_files(path, **options))
            new = read_new_graphs(path, json.loads(json.dumps(data.reader)))
    except UserError:
        return False
    check(new)
    if new.ids == data.ids:
        assert torch.equal(new.graphs.x, data.graphs.x), "prediction read other features"
    return True


if __name__ == "__main__":
    end, outcomes = time.process_time() + float(sys.argv[1]), Counter()
    for seed in count(int(sys.argv[2]) if len(sys.argv) > 2 else 0):
        faulthandler.dump_traceback_later(300, exit=True)  # a hang
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcomes["read" if attempt(seed, Path(folder)) else "refused"] += 1
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                outcomes[kind := f"{type(error).__name__} at {place.name}:{place.lineno}"] += 1
                if outcomes[kind] == 1:
                    print(f"seed {seed}: {traceback.format_exc(-3)}", flush=True)
        if time.process_time() > end:
            break
    print(dict(outcomes))
