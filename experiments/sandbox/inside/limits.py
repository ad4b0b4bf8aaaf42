MEMORY_BYTES = 512 * 2**20

# Of one result.
MAX_BYTES = 2**20
MAX_ITEMS = 100_000
MAX_DEPTH = 100
MAX_MESSAGE = 300

# Arithmetic on numbers is worse than linear, and results are compared outside the sandbox.
MAX_INTEGER_BITS = 2**20
MAX_FRACTION_BITS = 2**14
MAX_DECIMAL_DIGITS = 1000
