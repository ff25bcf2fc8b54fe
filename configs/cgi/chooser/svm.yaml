# The published choice model.
name: svm
_target_: gpcd.cgi.ChoiceModel
min_disagreements: 10
