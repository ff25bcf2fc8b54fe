defaults:
  - _self_
  - quiet

run: ??? # a finished run's folder, of train.py, causal_inference.py or resolve.py
out: null # the HTML file; by default report.html in that folder
input: null # where the run's dataset.path is now, if it has moved
examples: true # false reads no data, and shows no graphs or words
queue: 100 # doubtful items to answer in the page, up to 1000
device: auto # CUDA if there is one; or cpu, cuda, cuda:N

hydra:
  help:
    app_name: report
    template: |
      Write one self-contained HTML page about a finished run. See docs/figures.md.

      run=DIR         The run's folder, of train.py, causal_inference.py or resolve.py
      out=FILE.html   By default DIR/report.html
      input=PATH      Where the run's dataset.path is now, if it has moved
      examples=false  Read no data, and show no graphs or words
      queue=100       Doubtful items to answer in the page, up to 1000
      device=cpu      By default a GPU, if there is one
