# Where freezing starts and stops: instrument-only cells over recurrence, fan-in, rho and bits.
results: results/phase
splits: {validation: 50000}
seeds: [0]
dump: {keep: 0}
instruments:
  merge: {pairs: 256}

cells:
  # Recurrences in which a difference cannot spread, or spreads only within a pair of units.
  - recurrence: [permutation, delay]
    rho: &wide [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 0.95, 1.2, 1.6]
    bits: &bits [2, 4, 8]
    instruments: &chain [census, proof, merge]
  - {recurrence: rotation, rho: *wide, bits: *bits, instruments: &mixing [census, merge]}

  # Recurrences that mix the whole state. Rho is spaced logarithmically around each boundary.
  - {recurrence: sparse, fan_in: 3, rho: [0.4, 0.56, 0.7, 0.85, 1.0, 1.2, 1.45, 1.8], bits: *bits, instruments: *mixing}
  - {recurrence: sparse, fan_in: 10, rho: [0.2, 0.3, 0.37, 0.45, 0.55, 0.67, 0.8, 0.95], bits: *bits, instruments: *mixing}
  - {recurrence: sparse, fan_in: 30, rho: [0.11, 0.17, 0.21, 0.26, 0.32, 0.39, 0.47, 0.7], bits: *bits, instruments: *mixing}
  - {recurrence: orthogonal, rho: [0.025, 0.05, 0.07, 0.1, 0.14, 0.2], bits: *bits, instruments: *mixing}

  # Is boundedness needed, and does the way of rounding matter?
  - {recurrence: permutation, activation: [linear, clip], rho: &few [0.2, 0.4, 0.5, 0.6, 0.8, 0.95], bits: *bits, instruments: *chain}
  - {recurrence: permutation, rounding: truncate, rho: *few, bits: *bits, instruments: *chain}
