"""One module for each harness's trace formats. `reading.read_trace` tells them apart."""
