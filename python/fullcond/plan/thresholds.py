"""The numbers by which the automatic plan chooses. A poor value costs speed and never exactness.

The tables are from `python -m benchmarks.thresholds`, which has the models. They give the work for an effective draw,
in rough microseconds, of the first choice on either side of a threshold. Each is one run of one kind of model, so small
differences mean little. Pilot runs correct a first choice that is slow.
"""

# The most coordinates for a proposal fitted in warm-up, whose acceptance rate falls with each one that is added.
# It also limits the scales that get a step of their own, since each such step evaluates a whole density.
#     coefficients of a logistic regression    6    12    24
#     fitted proposal                         18    30   123
#     Hamiltonian Monte Carlo                 12    21    60
# Up to 12 the two are close, and a proposal needs no gradient, so it is quicker to compile and can cross a kink.
FEW = 12

# Past this many coordinates, a block with Polya-gamma or latent normal variables is tried first.
#     groups of five binary rows              30   100   300
#     augmented block                         17    58   198
#     Laplace reparameterisation              14   132   133
MANY = 100

# The most trials a row, on average, for Polya-gamma augmentation. A row costs one draw for each trial.
#     trials, in 120 groups                    1     4    16
#     augmented block                         69   160   797
#     Laplace reparameterisation              51    48    45
# So 4 is generous where there is one factor. Crossed effects may have no Laplace block to fall back on.
MOST_TRIALS = 4

# Observations a coordinate from which a posterior is taken to be near normal, unless unknowns multiply. Below it each
# node also takes a slice step, in case of a ridge. Where there is none, that insurance costs a factor of 10:
#     observations a coefficient              10    30   100
#     with slice steps                       7.5    17    45
#     without                                0.7   1.4   5.0
AMPLE_OBSERVATIONS = 30

# Measurements an effect from which the centred form is tried first. Effects with half the noise's standard deviation
# are measured by 4 as precisely as by their prior.
#     measurements an effect                   1     4    16
#     centred                                411   796   6.1
#     non-centred                             16    42    20
INFORMATIVE_MEASUREMENTS = 4

# A Poisson count of n has information of about n on its log mean, and is taken as n / 4 measurements.
#     mean count of an effect                  4    16    64
#     centred                                 36   7.3   5.3
#     non-centred                             34    20    35
COUNTS_A_MEASUREMENT = 4

# The most states of a hidden Markov chain or a constrained allocation. Filtering costs their square for each node, so
# its lead shrinks, and its program grows.
#     states of a chain of 30                  5    20    40
#     forward filtering                       12   152   953
#     one node at a time                    1050  5840  5630
MOST_STATES = 20

# The most indicators that are moved on their marginal. Each costs a few evaluations of the whole density a sweep. That
# frees an indicator under a narrow spike; under a wide one, as here, it is a price that grows with their square:
#     indicators                              25   100
#     on their marginal                      220  5020
#     otherwise                               22   246
MOST_INDICATORS = 100

# Where crossed effects are split into blocks, up to this many elements of small relations join every block.
#     levels of a third factor                15    60
#     in every block                        1050   712
#     in a block of its own                 2380  4700
SMALL_BLOCK = 60

# A block's Cholesky factor may cost FREE_FLOPS, plus FLOPS_A_ROW for each row, to stay comparable to a pass over the
# data. A row with more than USUAL_WIDTH coefficients counts as several. A block of n elements counts as at least
# MAP_SHARE n^1.5 rows, which allows 150 n^1.5 flops: the factor for a map of n areas takes some 45 n^1.5.
#     levels of two crossed factors          100   200
#     one block                              186  1020
#     split, past FREE_FLOPS                 186   103
FREE_FLOPS = 2e6
FLOPS_A_ROW = 500
USUAL_WIDTH = 5
MAP_SHARE = 0.3

# Pilot runs, in run/pilot.py. These follow from the reasons beside them, and have no measurement of their own.
PILOT_SWEEPS = 200  # a lag-1 autocorrelation then has a standard error of at most 1 / sqrt(200) = 0.07
MARGIN = 1.5  # by which an alternative must be better: about two such errors in the ratio of two scores
SHORTEST_WARMUP = 100  # a move spends up to 75 sweeps finding its scale, and cannot be judged before that
GOOD_ACCEPTANCE = 0.35  # of a fitted proposal, which then gives about a / (2 - a) = 0.2 effective draws a sweep
FEW_SLICES = 1.5  # evaluations for each proposal; a poor fit falls back on slice steps, which take more
TOLERATED = 0.02  # share of proposals lost to rounding, or of trajectories that diverge; as for the `failures` finding
LIVELY = 0.1  # effective draws a sweep; 4 chains of 1,000 then have the 400 that convergence asks for
BRISK = 0.3  # the same, for a sweep that is a guess: below half of what a trajectory gives, that is tried too
QUICK = 250e3  # work for an effective draw; at this, a whole run costs about as much as compiling another plan
FRUGAL = 150  # evaluations of a density for an effective draw, which is as good as NUTS usually gets
ALLOWANCE, DEAREST = 3e9, 30  # an alternative may take this work, some 3 s, and this many times what the first took

# A lone indicator is also drawn by enumeration from this many values, up to this many values times children. For a
# change point in 112 counts, that raises the effective size of 4,000 draws from 1,500 to 3,500 in about the same time.
MANY_VALUES, MOST_ENUMERATED = 10, 40_000
