# Side knowledge, for methods that can use it. Classes are in the data set's order.
prior: null # each class's share of the true labels
true_labels: 0 # how many training graphs reveal their true label, or `all` that have one
noise_matrix: null # row y: how often each class is a candidate, or a vote, when y is true
