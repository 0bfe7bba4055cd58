"""The tuning constants of the search for the mode, each with its reason."""

# --- Stages
# Starting points are compared on this many distinct rows, which bounds the Cholesky cost.
FIRST_STAGE_ROW_COUNT = 250
# Each stage has this many times the rows of the one before, so that it starts near its mode.
STAGE_GROWTH = 4
# A sample of this many rows starts the last stage near enough to its mode, however large that is.
MAX_SAMPLE_ROW_COUNT = 64_000

# --- Rounds of Newton steps
# A stage rarely needs more rounds than this, unless the Monte Carlo error of its updates is large.
MAX_ROUND_COUNT = 4
# With an approximate solver, whose random draws keep the gain above ROUND_TOLERANCE in every round.
MAX_APPROXIMATE_ROUND_COUNT = 2
# The step limit for noise-free data: each step lowers the noise variance by a bounded factor.
MAX_NEWTON_STEPS = 30
# In nats. The likelihood approximation includes the gradient, so it tolerates an inexact mode.
NEWTON_TOLERANCE = 0.3
# On many rows steps are slow and converge linearly, so the tolerance rises, up to this many nats.
NEWTON_TOLERANCE_PER_ROW, MAX_NEWTON_TOLERANCE = 3e-4, 3.0
# In nats. A smaller gain in one round is within the Monte Carlo error of the round's updates.
ROUND_TOLERANCE = 5.0

# --- Starts
# The sparse start has at most this many inputs in the joint GP: more dilute an interaction's
# gradient.
SPARSE_INPUT_COUNT = 10
# The dense start's input limit: its cost is quadratic in the inputs, and rounds can add others.
DENSE_INPUT_COUNT = 50
# Inputs are ranked by the variance of y along this many cosines, which detect smooth effects.
SCREENING_FREQUENCY_COUNT = 5
# Offsets to the initial log noise variance of the sparse start and of the dense start.
SPARSE_LOG_NOISE, DENSE_LOG_NOISE = -2.0, -4.0
# The log ratio of the rough variance to the smooth one: small, but with a usable gradient.
START_LOG_ROUGHNESS = -1.0
# The dense start tries these offsets to log a², to avoid the local mode of smooth f and high noise.
BANDWIDTH_OFFSETS = (0.0, 2.0, 4.0, 6.5, 9.0)
# If the shared bandwidth's prior has a larger `power`, it starts at its mode, to avoid overflow.
MAX_PRIOR_POWER = 10
# Under a coupled prior, the start excludes inputs whose log a² is this far below the maximum.
MAX_LOG_PRECISION_RATIO = 4.0
# Nats by which the evidence at tuned variances overstates that of each included additive effect.
EFFECT_OCCAM_PENALTY = 0.5
# Nats subtracted from a shared-bandwidth model's log evidence, so that noise does not select it.
SHARED_BANDWIDTH_PENALTY = 11.0

# --- Updates between rounds
# Sweeps of the samplers that estimate inclusion probabilities and additive variances.
PILOT_SWEEP_COUNT = 18
# An input leaves the joint GP below the first probability and enters above the second. The band
# between them keeps Monte Carlo error from switching it in every round.
INCLUSION_BOUNDS = 0.25, 0.6
# The joint GP keeps this many inputs, since gradients detect only interactions with included ones.
MIN_JOINT_INPUT_COUNT = 3
# An input whose inclusion probability exceeds this is treated as always being in the joint GP.
CERTAIN_INCLUSION = 0.95
# A basis column is dropped if its prior variance is below this fraction of its sampling variance.
MIN_COLUMN_SIGNAL = 0.01
# A power within this many posterior sds of 1 is set to 1, so that effects add in y's units.
IDENTITY_POWER_SDS = 2.0
# Predictions are truncated at 0 if y >= 0 but over this fraction of the predictive mass is below 0.
MAX_NEGATIVE_FRACTION = 0.005

# --- Varying noise, outliers and missing inputs
# Minimum row counts for detecting outliers, and varying noise.
MIN_ROBUST_ROW_COUNT, MIN_PATTERN_ROW_COUNT = 8, 20
# Degrees of freedom of the Student's t that scores residuals, which limits one row's influence.
NOISE_SCORE_DEGREES_OF_FREEDOM = 5.0
# Fisher scoring lowers a log variance by about 1.6 a step, so these reach a ratio of 100 in sds.
NOISE_SCORING_STEPS = 6
# At most this fraction of rows may be outliers, so that the inliers still determine the fit.
MAX_OUTLIER_FRACTION = 0.25
# A residual within this many sds of the missing-input error, which is skewed, is not an outlier.
MAX_MISSING_INPUT_SDS = 6.0
# The row count of the GP that estimates the noise variance due to missing inputs.
MISSING_PILOT_ROW_COUNT = 600

# --- Cut points and zero inflation
# They are estimated from at most this many distinct rows, which determine a fraction to about 0.5%.
MAX_LIKELIHOOD_ROW_COUNT = 10_000
# Nats that extra zeros must gain. Without them, a gain this large has a probability of about 1%.
ZERO_INFLATION_PENALTY = 3.0

# --- Updates and reports
# `add_data` resumes from the old mode until the rows have grown by this factor.
MAX_RESUMED_GROWTH = 1.25
# Provisional draws for the dashboard: how many per report, and the seconds between reports.
PROVISIONAL_DRAW_COUNT, REPORT_INTERVAL = 100, 0.2
# Seconds without a Newton step, after which new draws come from the previous approximation.
REDRAW_INTERVAL = 0.4
# Metropolis moves between two provisional draws; this many suffice for a histogram.
PROVISIONAL_STEP_COUNT = 20
