"""Entry points: they parse, wire and start."""

import gc

# At the default of 700 new objects, the collector runs hundreds of times while the libraries are imported, and several
# times for each long list. So this comes before those imports.
gc.set_threshold(10_000)
