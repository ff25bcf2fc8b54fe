defaults:
  - _self_
  - quiet

device: auto # CUDA if there is one; or cpu, cuda, cuda:N
out: gpcd-check.md # the report to write
graphs: 1797 # of the digits
repeats: 3 # of each timing

hydra:
  help:
    app_name: check
    header: Test this machine's device against its CPU, time it, and write a report.
