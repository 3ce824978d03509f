# What the copy-distance post leaves open: snakemake copy --cores N --configfile THIS_FILE
results: results/copy-questions

copy:
  seeds: [0, 1]
  steps: 1000
  runs:
    # Do skip connections cause the break at 12? Distance 17 is outside the window.
    - {model: cnn, residual: [true, false], distance: [3, 12, 13, 16, 17]}
    # Does longer training move it?
    - {model: cnn, distance: 13, steps: 5000}
    # Does depth move it? The post's two readings put the last solved distance at 24 and at 28.
    - {model: cnn, layers: 8, distance: [24, 25, 28, 29]}
    - {model: cnn, layers: 8, residual: false, distance: [28, 32]}
    # Where does the dilated CNN break?
    - {model: dilated, distance: [61, 93, 124]}
    - {model: dilated, residual: false, distance: 124}
    # How long do the gates hold?
    - {model: [gru, lstm], distance: 60, steps: 3000}
  cliffs:
    - {model: rnn, between: [4, 8]}
    - {model: lstm, between: [4, 32]}
    - {model: gru, between: [4, 60]}
    - {model: cnn, between: [8, 16]}
    - {model: cnn, layers: 8, between: [8, 32]}
