# The runs behind docs/findings.md: full size on text8, five seeds.
results: results/findings
seeds: [0, 1, 2, 3, 899931030]
dump: {keep: 0}

cells:
  # Is any of the paper's cells an automaton in the strict sense, and what does a bit buy?
  - {recurrence: permutation, rho: [0.3, 0.6, 0.8, 0.95], bits: [2, 4, 6, 8], instruments: &chain [census, proof, merge]}
  - {recurrence: permutation, rho: 0.8, bits: [1, 2, 3, 4, 8], instruments: [depth]}
  - {recurrence: permutation, rho: 0.95, bits: [2, 4, 8], instruments: [depth]}

  # Is boundedness needed?
  - {recurrence: permutation, activation: linear, rho: [0.3, 0.5, 0.8], bits: [4, 8], instruments: *chain}
  - {recurrence: permutation, activation: clip, rho: 0.8, bits: 4, instruments: *chain}

  # Can a mixing reservoir freeze, and where is the boundary?
  - {recurrence: sparse, rho: [0.3, 0.45, 0.55, 0.67, 0.8], bits: 4, instruments: &mixing [census, merge]}
  - {recurrence: sparse, fan_in: 3, rho: [0.56, 1.0, 1.8], bits: 4, instruments: *mixing}
  - {recurrence: sparse, fan_in: 30, rho: [0.17, 0.32, 0.39], bits: 4, instruments: *mixing}
