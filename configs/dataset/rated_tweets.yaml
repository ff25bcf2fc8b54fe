# Tweet-like texts with real raters' disagreement (Hutto and Gilbert 2014).
name: rated_tweets
_target_: gpcd.data.load_rated_tweets
raters: 3
parser: en_core_web_sm
embedder: google-bert/bert-base-uncased
features: given
nearest: [[1], [0, 2], [1]]
suggested: {resolve_folds: 3}
