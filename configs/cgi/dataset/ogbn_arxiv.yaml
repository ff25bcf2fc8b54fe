name: ogbn_arxiv
_target_: gpcd.data.nodes.load_ogbn_arxiv
features: skipgram # or roberta
embedder: FacebookAI/roberta-base
