# The cases of `stress`. A group runs every matrix of its lists at each of its shapes.

# Family -> values of cond. A value that is given twice is drawn twice.
lists:
  board:
    dense: &conds [2, 3, 4, 5, 6, 7, 8]
    diagonal: *conds
    lowrank: *conds
    rowscale: *conds
    tridiagonal: *conds
  # Its QR is too slow for large batches and large n, where `circulant` stands in.
  spectrum:
    spectrum: *conds
  real:
    rbf: [1, 2, 3, 4, 5]
    matern: [2, 4, 5]
    covariance: [1, 3, 5]
    fisher: [1, 2, 3, 5]
    laplacian: [0, 2, 4]
    grid: [2, 5]
    decay: [1, 2, 4]
    circulant: [2, 4, 6]
    scaled: [2, 6]
  sparse:
    chain: [1, 4, 4]
    comb: [1, 4]
    arrow: [1, 4]
    torus: [1, 3]
    hubs: [1, 3]
  equal:
    constant-1.12: [2]
    constant: [1, 2, 2, 2, 3, 4]
    kron-blocks: [1, 2, 2, 4]
    kron-strided: [1, 2, 2, 4]
    kron-coupled: [1, 2, 2, 4]
  mixed:
    dense+lowrank: [4, 5]
    dense+rbf: [3, 4]
    dense+circulant: [4, 6]
    dense+constant: [2, 4]
    dense+chain: [4]
  # For sizes at which a case takes a large part of a second.
  sample:
    dense: [2, 8]
    diagonal: [8]
    lowrank: [4]
    rowscale: [6]
    tridiagonal: [2]
    rbf: [2]
    covariance: [3]
    laplacian: [2]
    circulant: [5]
    chain: [4]
    constant-1.12: [2]
    constant: [2]
    kron-strided: [2]
  one-hard:
    dense+lowrank: [4]
    dense+constant: [2]
  largest:
    dense: [2]
    lowrank: [3]
    constant-1.12: [2]

# For a shape that --shape names and no group has.
other_shapes: [sample]

# Sizes lie on both sides of the places where kernels tend to change method. The slowest come last.
groups:
  - shapes: [3x1, 1x129]
    lists: [sample]
  - shapes: [1x63]
    lists: [board, spectrum, real, sparse, equal]
  - shapes: [2x17, 16x32, 9x33, 8x64, 7x65, 8x128, 5x191, 4x192, 3x193, 4x256, 3x257, 2x512, 3x1000]
    lists: [board, spectrum, real, sparse, equal, mixed]
  - shapes: [4096x32, 1024x64, 256x128, 64x256, 640x512, 60x1024, 8x2048, 2x4096]
    lists: [board, real, sparse, equal, mixed]
  - shapes: [16x512, 4x1024, 2x2048]
    lists: [board, spectrum, real, sparse, equal, mixed]
  - shapes: [1x4096]
    lists: [board, spectrum, real, sparse, equal]
  - shapes: [1x8192]
    lists: [board, real, sparse, equal]
  - shapes: [41x511, 1x5001, 1x9216, 1x9217, 1x16384]
    lists: [sample]
  - shapes: [3x7169, 2x9281]
    lists: [one-hard]
  - shapes: [1x32768]
    lists: [largest]
